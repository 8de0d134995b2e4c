// The rules of level 1 that later steps rely on.

#ifndef FP8GEMM_LIB_CONVERSION_TILETOWARP_CHECKTILES_H
#define FP8GEMM_LIB_CONVERSION_TILETOWARP_CHECKTILES_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// Refuses what those steps would, while the launch has no roles, and so in the
/// words that its author used. Its operands must have been staged.
LogicalResult checkTiles(LaunchOp launch);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETOWARP_CHECKTILES_H
