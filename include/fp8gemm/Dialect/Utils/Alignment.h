// What can be proved about where a slice starts.

#ifndef FP8GEMM_DIALECT_UTILS_ALIGNMENT_H
#define FP8GEMM_DIALECT_UTILS_ALIGNMENT_H

#include "mlir/IR/OpDefinition.h"

namespace mlir::fp8gemm {

/// Sees through the induction variables and affine maps that tiling makes.
bool isMultipleOf(OpFoldResult index, int64_t factor);

/// Whether a tensor or a memref is a slice, or a view of one, that may put its
/// rows where TMA cannot address them.
bool mayBeUnalignedSlice(Value shaped);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_UTILS_ALIGNMENT_H
