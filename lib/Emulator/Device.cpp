// The emulator as a device of the runtime.

#include "fp8gemm/Emulator/Emulator.h"

#include "Fault.h"
#include "TensorMap.h"

#include <cstring>
#include <new>

namespace fp8gemm::emulator {
namespace {

/// What the CUDA driver guarantees.
constexpr std::align_val_t kAllocationAlignment{256};

class EmulatedDevice final : public runtime::Device {
public:
  explicit EmulatedDevice(const Options &options) : options(options) {}

  std::string getName() const override { return "emulator"; }
  unsigned getSmCount() const override { return options.smCount; }

  std::unique_ptr<runtime::Kernel>
  loadKernel(const std::string &ptx, const std::string &entry,
             unsigned dynamicSharedBytes) override {
    fail("cannot load ", entry, ": the emulator knows no instructions yet");
  }

  runtime::TensorMap encodeTensorMap(const TensorMapSpec &spec) override {
    return emulator::encodeTensorMap(spec);
  }

  void *allocate(size_t size) override {
    return ::operator new(size, kAllocationAlignment);
  }

  void deallocate(void *memory) noexcept override {
    ::operator delete(memory, kAllocationAlignment);
  }

  void copy(void *to, const void *from, size_t size, void *stream) override {
    if (size != 0)
      std::memcpy(to, from, size);
  }

private:
  Options options;
};

} // namespace

std::unique_ptr<runtime::Device> createDevice(const Options &options) {
  if (options.smCount == 0)
    throw runtime::Error(FP8GEMM_ERROR_ARGUMENT,
                         "the emulator needs at least one SM");
  return std::make_unique<EmulatedDevice>(options);
}

} // namespace fp8gemm::emulator
