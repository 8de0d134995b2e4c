// The passes that check the pipeline's input.

#ifndef FP8GEMM_PIPELINES_PASSES_H
#define FP8GEMM_PIPELINES_PASSES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Pipelines/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_PIPELINES_PASSES_H
