// PTX through the driver's own compiler, to loaded kernels. Its linker could
// give us the cubin, but makes relocatable code, which ignores `setmaxnreg`.

#ifndef FP8GEMM_LIB_RUNTIME_CUDAKERNELS_H
#define FP8GEMM_LIB_RUNTIME_CUDAKERNELS_H

#include "CudaContext.h"
#include "fp8gemm/Runtime/Device.h"

namespace fp8gemm::runtime::cuda {

/// The kernels share one module, and keep it and the context alive.
std::vector<std::unique_ptr<Kernel>>
loadKernels(const std::shared_ptr<const PrimaryContext> &context,
            const std::string &ptx, const std::vector<KernelSpec> &specs);

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_CUDAKERNELS_H
