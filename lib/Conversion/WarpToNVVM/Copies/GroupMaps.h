// Tensor maps that a kernel writes itself.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_GROUPMAPS_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_GROUPMAPS_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// Tells each `group_matrix` which group it last viewed.
LogicalResult trackPreviousGroups(RoleOp role);

/// The map of `view`, given that of its source. It is written where the view
/// stands.
Value writeGroupMap(Emitter &emitter, GroupMatrixOp view, Value sourceMap);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_GROUPMAPS_H
