#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_CLEARING_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_CLEARING_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

void lowerClear(Emitter &emitter, ClearOp op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_CLEARING_H
