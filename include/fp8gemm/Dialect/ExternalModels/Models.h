// The interfaces that upstream's transformations ask of the level 0 ops.

#ifndef FP8GEMM_DIALECT_EXTERNALMODELS_MODELS_H
#define FP8GEMM_DIALECT_EXTERNALMODELS_MODELS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::fp8gemm {

/// Lets one-shot bufferization rewrite the level 0 ops in place.
void registerBufferizationModels(DialectRegistry &registry);

/// Registers linalg, and lets the level 0 ops be tiled and asked for the sizes
/// of their results.
void registerLinalgSupport(DialectRegistry &registry);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_EXTERNALMODELS_MODELS_H
