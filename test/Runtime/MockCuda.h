// Controls and inspects a stand-in for libcuda.so.1 that runs no kernels.

#ifndef FP8GEMM_TEST_RUNTIME_MOCKCUDA_H
#define FP8GEMM_TEST_RUNTIME_MOCKCUDA_H

#include "CudaDriver.h"

#include <array>
#include <map>
#include <string>
#include <vector>

namespace fp8gemm::mock {

namespace cuda = runtime::cuda;

struct Gpu {
  std::string name = "Mock H100";
  /// Ten times the major version, plus the minor.
  int capability = 90;
  int smCount = 132;
  int retainCount = 0;
};

/// The arguments of cuTensorMapEncodeTiled, which the mock keeps in the map.
struct TensorMap {
  uint64_t address;
  std::array<uint64_t, 5> sizes;
  std::array<uint64_t, 4> strides;
  std::array<uint32_t, 5> box;
  uint8_t type, rank, swizzle, l2Promotion, fill;
};

/// Contexts are pointers to these.
struct MockContext {
  enum Kind : uint8_t { Primary, Green, Other };
  int gpu = 0;
  Kind kind = Primary;
};

struct Launch {
  cuda::LaunchConfig config;
  bool dependent;
  int gpu;
  /// The one that was current.
  cuda::Context context;
  /// The first bytes of each parameter, as many as `State::parameterBytes`
  /// says.
  std::array<std::array<unsigned char, 128>, 8> parameters;
};

struct State {
  // What the driver is like.
  int version = 13000;
  cuda::Result versionResult = cuda::kSuccess;
  cuda::Result initResult = cuda::kSuccess;
  cuda::Result launchResult = cuda::kSuccess;
  std::vector<Gpu> gpus = {Gpu(), Gpu()};
  /// If not empty, compiling fails with this log.
  std::string compileErrors;
  bool capturing = false;
  uint64_t captureId = 0;
  /// The id of the stream behind a handle, if that is not the handle's value.
  std::map<cuda::Stream, unsigned long long> streamIds;
  std::vector<size_t> parameterBytes;

  // What was asked of it.
  int loadedModules = 0;
  int liveEvents = 0;
  int waits = 0;
  int launchCount = 0;
  Launch lastLaunch{};
  size_t allocatedBytes = 0;
  /// Stream-ordered frees of zeroed memory that the last launch was given.
  int freesAfterUse = 0;
  /// The current context at the last wait of the host for a stream.
  cuda::Context lastSynchronized = nullptr;
  struct StreamWait {
    /// Whose stream waits, for whose, and after how many launches.
    cuda::Context waiter, awaited;
    int launchCount;
  };
  std::vector<StreamWait> streamWaits;
};

enum class Memory : uint8_t { Device, Pinned, Managed };

#pragma GCC visibility push(default)
State &getState();
void reset();
/// Makes the driver claim a range of addresses, which need not be real memory.
void registerMemory(const void *begin, size_t size, Memory kind, int gpu);
/// Runs the destructors of the objects that captured graphs own.
void destroyGraphs();
/// This thread's contexts, the current one last.
std::vector<cuda::Context> &getContextStack();
#pragma GCC visibility pop

} // namespace fp8gemm::mock

#endif // FP8GEMM_TEST_RUNTIME_MOCKCUDA_H
