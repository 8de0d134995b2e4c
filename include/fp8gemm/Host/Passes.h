// The host lowering: from a function that mixes level 0 ops with others, to one
// that carries its kernels and calls the runtime.

#ifndef FP8GEMM_HOST_PASSES_H
#define FP8GEMM_HOST_PASSES_H

#include "fp8gemm/Conversion/Passes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Host/Passes.h.inc"

/// Adds `--fp8gemm-lower-to-host`, which takes tensors or memrefs. It leaves
/// the other ops on memrefs, for upstream's conversions to LLVM.
void buildHostLowering(OpPassManager &passes,
                       const EmbedKernelsOptions &options = {},
                       const OffloadLinalgOptions &offload = {});

} // namespace mlir::fp8gemm

#endif // FP8GEMM_HOST_PASSES_H
