// Sees a tensor of any rank as the matrix that an op wants.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATRIX_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATRIX_H

#include "Elements.h"

namespace mlir::fp8gemm {

/// `tensor` with the dimensions before `split` merged, and likewise the rest.
struct Matrix {
  Value tensor;
  int64_t split = 0;
  bool transposed = false;

  /// Its two sizes, before any transposing.
  SmallVector<int64_t, 2> getShape() const;

  bool operator==(const Matrix &other) const {
    return tensor == other.tensor && split == other.split &&
           transposed == other.transposed;
  }
};

/// The matrix in which `element` is at [`row`, `column`].
std::optional<Matrix> matchMatrix(const Element &element, const Loops &loops,
                                  AffineExpr row, AffineExpr column);

/// Reshapes, transposes and converts to elements of `type`, as far as needed.
Value materialize(ImplicitLocOpBuilder &builder, const Matrix &matrix,
                  Type type = {});

/// Gives a tensor that has the sizes of `like` the shape of its tensor.
Value unmerge(ImplicitLocOpBuilder &builder, Value tensor, const Matrix &like);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATRIX_H
