// Passes that refuse what upstream's passes would crash on, or get wrong.

#ifndef FP8GEMM_LIB_PIPELINES_CHECKS_H
#define FP8GEMM_LIB_PIPELINES_CHECKS_H

#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

/// Runs first, before anything is folded.
std::unique_ptr<Pass> createCheckShapeOps();

/// Runs on a `gpu.module`, while its ops still have the names that they were
/// written with.
std::unique_ptr<Pass> createCheckKernels();

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_PIPELINES_CHECKS_H
