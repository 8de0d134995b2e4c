// The passes between the dialect and linalg, and the interfaces that upstream's
// transformations of tensors ask for.

#ifndef FP8GEMM_LINALG_PASSES_H
#define FP8GEMM_LINALG_PASSES_H

#include "fp8gemm/Dialect/Transforms/Passes.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Linalg/Passes.h.inc"

/// Registers linalg, and lets the level 0 ops be tiled and asked for the sizes
/// of their results.
void registerLinalgSupport(DialectRegistry &registry);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LINALG_PASSES_H
