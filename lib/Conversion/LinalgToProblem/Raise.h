// The recognisers of the raising pass. Each replaces the uses of `op`, or
// fails. It then gives a `reason`, unless `op` is of another kind altogether.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_RAISE_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_RAISE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::fp8gemm {

LogicalResult raiseMatmul(linalg::LinalgOp op, bool ignoreRounding,
                          std::string &reason);

/// `op` is the one that gives the FP8 data.
LogicalResult raiseQuantize(linalg::LinalgOp op, bool ignoreRounding,
                            std::string &reason);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_RAISE_H
