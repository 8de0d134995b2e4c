// What the runtime needs of a device. The CUDA driver and the emulator both
// provide it. Failures are thrown as `Error`.

#ifndef FP8GEMM_RUNTIME_DEVICE_H
#define FP8GEMM_RUNTIME_DEVICE_H

#include "fp8gemm/Runtime/Error.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace fp8gemm::runtime {

/// A tiled view of global memory for TMA. Dimensions are innermost first.
struct TensorMapSpec {
  static constexpr unsigned kMaxRank = 5;
  /// The type matters only for its size, and for reducing stores.
  enum class ElementType : uint8_t { U8, BF16, F16, F32 };

  ElementType elementType = ElementType::U8;
  unsigned rank = 0;
  uint64_t address = 0;
  std::array<uint64_t, kMaxRank> sizes{};
  /// In bytes, for dimensions 1 and up: dimension 0 is dense.
  std::array<uint64_t, kMaxRank - 1> outerStrides{};
  std::array<uint32_t, kMaxRank> box{};
  /// 0, 32, 64 or 128.
  unsigned swizzleBytes = 0;
  /// Whether L2 fetches 256 bytes at a time from device memory, or 128.
  bool fetchesAhead = true;
};

/// A tensor map as a kernel takes it, by value. Only its device can read it.
struct alignas(64) TensorMap {
  std::array<uint8_t, 128> bytes{};
};

/// Global memory that a launch may touch.
struct MemoryRange {
  uint64_t address = 0;
  uint64_t size = 0;
  bool writable = false;
};

struct LaunchConfig {
  unsigned gridSize = 1;
  unsigned blockSize = 1;
  bool dependentLaunch = false;
  void *stream = nullptr;
  /// The address of each parameter's value.
  void **parameters = nullptr;
  size_t parameterCount = 0;
  /// The emulator reports any access outside these.
  const MemoryRange *ranges = nullptr;
  size_t rangeCount = 0;
};

class Kernel {
public:
  virtual ~Kernel() = default;
  virtual void launch(const LaunchConfig &config) = 0;
};

/// One entry of a PTX module.
struct KernelSpec {
  std::string entry;
  unsigned dynamicSharedBytes = 0;
};

/// Measures the device time of the work queued between `start` and `stop`.
class Timer {
public:
  virtual ~Timer() = default;
  virtual void start(void *stream) = 0;
  /// Waits for the work, and returns seconds.
  virtual double stop(void *stream) = 0;
};

/// The size of a workspace that a device lends.
constexpr size_t kLentWorkspaceBytes = 64;
/// To be kept until the kernels that use it have been launched.
using LentWorkspace = std::unique_ptr<void, std::function<void(void *)>>;

class Device {
public:
  virtual ~Device() = default;

  virtual std::string getName() const = 0;
  virtual unsigned getSmCount() const = 0;

  /// The cluster size is the PTX's own `.reqnctapercluster`, or 1.
  virtual std::vector<std::unique_ptr<Kernel>>
  loadKernels(const std::string &ptx, const std::vector<KernelSpec> &specs) = 0;
  virtual TensorMap encodeTensorMap(const TensorMapSpec &spec) = 0;
  /// Why kernels on `stream` cannot use `address`, and what to do, as words to
  /// follow the name of an argument. Empty if they can.
  virtual std::string diagnoseAddress(const void *address, void *stream) const {
    return {};
  }
  /// Zeroed memory for a launch on `stream`. No launch that may run at the same
  /// time gets the same. Kernels must leave it zero.
  virtual LentWorkspace lendWorkspace(void *stream) = 0;

  // For tools that bring no memory of their own. Launches use none of these.
  virtual void *allocate(size_t size) = 0;
  /// Memory that the host can use too.
  virtual void *allocateManaged(size_t size) { return allocate(size); }
  virtual void deallocate(void *memory) noexcept = 0;
  /// Waits for the work on `stream`.
  virtual void synchronize(void *stream) {}
  /// Copies in either direction, after the work already on `stream`, and waits.
  virtual void copy(void *to, const void *from, size_t size, void *stream) = 0;
  virtual std::unique_ptr<Timer> createTimer() {
    throw Error(FP8GEMM_ERROR_DEVICE, "only a GPU can time kernels");
  }

  /// A green context's streams have fewer SMs than their GPU.
  virtual unsigned getStreamSmCount(void *stream) const { return getSmCount(); }
  /// As `#fp8gemm.target` counts it, or 0 if the device is no GPU.
  virtual unsigned getBandwidth() const { return 0; }
  /// Copies from the host, apart from any stream's work, and waits for that
  /// alone.
  virtual void write(void *to, const void *from, size_t size) {
    copy(to, from, size, nullptr);
  }
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_DEVICE_H
