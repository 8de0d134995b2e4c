// Making an op on a tile work on a part of that tile.

#ifndef FP8GEMM_LIB_DIALECT_TRANSFORMS_PARTS_H
#define FP8GEMM_LIB_DIALECT_TRANSFORMS_PARTS_H

#include "mlir/IR/Operation.h"

namespace mlir::fp8gemm {

/// Whether each element of the result needs only the same element of the tiles
/// that `op` takes, or the same block, which a partition keeps together.
bool canComputeInParts(Operation *op);

/// Moves what `op` reads or writes in memory to the part of its tile that
/// starts at `row` and `column`. Types are the caller's to change.
void shiftToPart(Operation *op, Value row, Value column);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_DIALECT_TRANSFORMS_PARTS_H
