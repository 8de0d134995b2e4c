// Controls and inspects a stand-in for libcuda.so.1 that runs no kernels.

#ifndef FP8GEMM_TEST_RUNTIME_MOCKCUDA_H
#define FP8GEMM_TEST_RUNTIME_MOCKCUDA_H

#include "CudaDriver.h"

#include <array>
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

struct Launch {
  cuda::LaunchConfig config;
  bool dependent;
  int gpu;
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
  std::vector<size_t> parameterBytes;

  // What was asked of it.
  int loadedModules = 0;
  int liveEvents = 0;
  int waits = 0;
  int launchCount = 0;
  Launch lastLaunch{};
};

enum class Memory : uint8_t { Device, Pinned, Managed };

#pragma GCC visibility push(default)
State &getState();
void reset();
/// Makes the driver claim a range of addresses, which need not be real memory.
void registerMemory(const void *begin, size_t size, Memory kind, int gpu);
/// This thread's contexts, the current one last.
std::vector<cuda::Context> &getContextStack();
#pragma GCC visibility pop

} // namespace fp8gemm::mock

#endif // FP8GEMM_TEST_RUNTIME_MOCKCUDA_H
