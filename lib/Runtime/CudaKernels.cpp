// Compiles PTX with the CUDA driver, and launches the result.

#include "CudaKernels.h"

#include "CudaStreams.h"
#include "fp8gemm/Runtime/Messages.h"

#include <algorithm>

namespace fp8gemm::runtime::cuda {
namespace {

class LoadedModule {
public:
  LoadedModule(std::shared_ptr<const PrimaryContext> owner,
               const std::string &ptx)
      : context(std::move(owner)) {
    const Driver &driver = context->getDriver();
    std::array<char, 8192> log{};
    // Only PTX that was compiled with `--line-info` has any to keep.
    std::array<int, 3> keys = {kJitErrorLog, kJitErrorLogSize, kJitLineInfo};
    std::array<void *, 3> values = {log.data(),
                                    reinterpret_cast<void *>(log.size() - 1),
                                    reinterpret_cast<void *>(1)};
    if (Result result = driver.loadModule(&handle, ptx.c_str(), keys.size(),
                                          keys.data(), values.data()))
      fail(FP8GEMM_ERROR_DEVICE, "the NVIDIA driver cannot compile the PTX: ",
           driver.describe(result), log[0] ? "\n" : "", log.data());
  }
  ~LoadedModule() {
    PrimaryContext::Scope scope(*context);
    RelaxedCaptureScope relaxed(context->getDriver());
    context->getDriver().unloadModule(handle);
  }
  LoadedModule(const LoadedModule &) = delete;
  LoadedModule &operator=(const LoadedModule &) = delete;

  const PrimaryContext &getContext() const { return *context; }

  Function getFunction(const std::string &entry, unsigned sharedBytes) const {
    const Driver &driver = context->getDriver();
    Function function = nullptr;
    driver.check(driver.getFunction(&function, handle, entry.c_str()),
                 "find the kernel");
    // More than 48 KB has to be asked for.
    driver.check(driver.setFunctionAttribute(
                     function, kFunctionMaxDynamicSharedBytes, sharedBytes),
                 "grant the kernel its shared memory");
    return function;
  }

private:
  std::shared_ptr<const PrimaryContext> context;
  Module handle = nullptr;
};

class CudaKernel final : public Kernel {
public:
  CudaKernel(std::shared_ptr<const LoadedModule> module, Function function,
             unsigned sharedBytes)
      : module(std::move(module)), function(function),
        sharedBytes(sharedBytes) {}

  void launch(const runtime::LaunchConfig &config) override {
    // The cluster size needs no attribute: it is compiled into the kernel.
    LaunchAttribute dependent = {kLaunchProgrammaticSerialization, {1}};
    LaunchConfig launch = {{config.gridSize, 1, 1},
                           {config.blockSize, 1, 1},
                           sharedBytes,
                           config.stream,
                           &dependent,
                           config.dependentLaunch ? 1U : 0U};

    const PrimaryContext &context = module->getContext();
    const Driver &driver = context.getDriver();
    StreamScope scope(context, config.stream);
    Result result =
        driver.launchKernel(&launch, function, config.parameters, nullptr);
    if (result == kErrorInvalidHandle && config.stream)
      fail(FP8GEMM_ERROR_ARGUMENT, "the stream does not belong to GPU ",
           context.getOrdinal(),
           "; pass a stream of its primary context, or of a green context");
    driver.check(result, "launch the kernel");
  }

private:
  std::shared_ptr<const LoadedModule> module;
  Function function;
  unsigned sharedBytes;
};

} // namespace

std::vector<std::unique_ptr<Kernel>>
loadKernels(const std::shared_ptr<const PrimaryContext> &context,
            const std::string &ptx, const std::vector<KernelSpec> &specs) {
  PrimaryContext::Scope scope(*context);
  RelaxedCaptureScope relaxed(context->getDriver());
  auto module = std::make_shared<const LoadedModule>(context, ptx);

  std::vector<std::unique_ptr<Kernel>> kernels;
  for (const KernelSpec &spec : specs) {
    // Launches of one entry share its limit on shared memory.
    unsigned limit = 0;
    for (const KernelSpec &other : specs)
      if (other.entry == spec.entry)
        limit = std::max(limit, other.dynamicSharedBytes);
    kernels.push_back(std::make_unique<CudaKernel>(
        module, module->getFunction(spec.entry, limit),
        spec.dynamicSharedBytes));
  }
  return kernels;
}

} // namespace fp8gemm::runtime::cuda
