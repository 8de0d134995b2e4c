// Copies of an operand's rows into shared memory, wherever each one lies.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_ROWCOPIES_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_ROWCOPIES_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

void lowerRowCopy(Emitter &emitter, CopyRowsOp op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_ROWCOPIES_H
