// A consumer of a grouped matmul also maps the rows of no group, which an
// epilogue never sees.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_PADDING_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_PADDING_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// Whether those rows are the same after folding the consumers into `matmul`.
/// Their work is in the block of `mapped`, which they compute from `elements`
/// of the matmul's result.
bool agreesOnPadding(MatmulOpInterface matmul, ArrayRef<Value> elements,
                     Value mapped, bool quantizes);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_PADDING_H
