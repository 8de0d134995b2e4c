// The emulator as a device of the runtime.

#include "fp8gemm/Emulator/Emulator.h"

#include "Fault.h"
#include "Instructions/Decoder.h"
#include "Machine/Launch.h"
#include "Machine/TensorMap.h"

#include <cstring>
#include <new>

namespace fp8gemm::emulator {
namespace {

/// What the CUDA driver guarantees.
constexpr std::align_val_t kAllocationAlignment{256};

/// A launch ends before it returns, so each thread needs only one.
using Workspace = std::array<uint8_t, runtime::kLentWorkspaceBytes>;
alignas(runtime::kLentWorkspaceBytes) thread_local Workspace lentWorkspace;

class EmulatedKernel final : public runtime::Kernel {
public:
  EmulatedKernel(const std::string &ptx, std::string entry,
                 unsigned dynamicSharedBytes, const Options &options)
      : name(std::move(entry)), dynamicSharedBytes(dynamicSharedBytes),
        seed(options.seed), warnings(name, options.strict) {
    runNamed([&] { program = decode(parseKernel(ptx, name)); });
  }

  void launch(const runtime::LaunchConfig &config) override {
    runNamed([&] {
      lentWorkspace = {};
      Launch(program, dynamicSharedBytes, config, warnings).run(seed);
      if (lentWorkspace != Workspace())
        fail("it did not leave its zeroed workspace zero");
    });
  }

private:
  /// Calls `fn`, and adds the kernel's name to any fault that it reports.
  template <typename Fn>
  void runNamed(Fn fn) const {
    try {
      fn();
    } catch (const runtime::Error &error) {
      fail("kernel ", name, ": ", error.what());
    }
  }

  std::string name;
  unsigned dynamicSharedBytes;
  uint64_t seed;
  Warnings warnings;
  Program program;
};

class EmulatedDevice final : public runtime::Device {
public:
  explicit EmulatedDevice(const Options &options) : options(options) {}

  std::string getName() const override { return "emulator"; }
  unsigned getSmCount() const override { return options.smCount; }

  std::vector<std::unique_ptr<runtime::Kernel>>
  loadKernels(const std::string &ptx,
              const std::vector<runtime::KernelSpec> &specs) override {
    std::vector<std::unique_ptr<runtime::Kernel>> kernels;
    kernels.reserve(specs.size());
    for (const runtime::KernelSpec &spec : specs)
      kernels.push_back(std::make_unique<EmulatedKernel>(
          ptx, spec.entry, spec.dynamicSharedBytes, options));
    return kernels;
  }

  runtime::TensorMap encodeTensorMap(const TensorMapSpec &spec) override {
    return emulator::encodeTensorMap(spec);
  }

  runtime::LentWorkspace lendWorkspace(void *stream) override {
    return {lentWorkspace.data(), [](void *) {}};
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
