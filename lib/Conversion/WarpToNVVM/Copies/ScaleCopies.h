// Copies of scales into shared memory, from a tensor with any strides.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_SCALECOPIES_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_SCALECOPIES_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

void lowerScaleCopy(Emitter &emitter, CopyScalesOp op);

/// A warp must not exit under its own cp.async.
void awaitScalesAtExit(RoleOp role);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_SCALECOPIES_H
