// Tiles a level 0 op over the dimensions of its first destination.

#ifndef FP8GEMM_LIB_DIALECT_EXTERNALMODELS_TILING_H
#define FP8GEMM_LIB_DIALECT_EXTERNALMODELS_TILING_H

#include "mlir/Interfaces/TilingInterface.h"

namespace mlir::fp8gemm {

/// The op on one tile. Fails with an error if that cannot be said.
FailureOr<TilingResult> tile(Operation *op, OpBuilder &builder,
                             ArrayRef<OpFoldResult> offsets,
                             ArrayRef<OpFoldResult> sizes);

/// The part of the op's result that the tile gives.
LogicalResult getResultTile(Operation *op, OpBuilder &builder, unsigned result,
                            ArrayRef<OpFoldResult> offsets,
                            ArrayRef<OpFoldResult> sizes,
                            SmallVectorImpl<OpFoldResult> &resultOffsets,
                            SmallVectorImpl<OpFoldResult> &resultSizes);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_DIALECT_EXTERNALMODELS_TILING_H
