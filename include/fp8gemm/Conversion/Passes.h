// The passes from level 2 to upstream dialects.

#ifndef FP8GEMM_CONVERSION_PASSES_H
#define FP8GEMM_CONVERSION_PASSES_H

#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Conversion/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_PASSES_H
