// Whether a launch still means what it says once it is spread over warps.

#ifndef FP8GEMM_LIB_CONVERSION_TILETOWARP_CHECKORDER_H
#define FP8GEMM_LIB_CONVERSION_TILETOWARP_CHECKORDER_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// Fails if two accesses to one memref could change places. `launch` is still
/// one thread of control.
LogicalResult checkOrder(LaunchOp launch);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETOWARP_CHECKORDER_H
