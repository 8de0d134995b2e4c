// The passes from each level to the next.

#ifndef FP8GEMM_CONVERSION_PASSES_H
#define FP8GEMM_CONVERSION_PASSES_H

#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Conversion/Passes.h.inc"

/// For programs written against 0.1, where this reached down to level 2.
inline void registerTransformPasses() {
  registerSchedulePasses();
  registerRewritePasses();
  registerConversionPasses();
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_PASSES_H
