// The passes between the dialect and linalg.

#ifndef FP8GEMM_CONVERSION_LINALGPASSES_H
#define FP8GEMM_CONVERSION_LINALGPASSES_H

#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Conversion/LinalgPasses.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_LINALGPASSES_H
