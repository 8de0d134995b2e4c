// Sees a tensor of any rank as the matrix, or the stack of them, that an op
// wants.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATRIX_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATRIX_H

#include "Elements.h"

namespace mlir::fp8gemm {

/// `tensor` with its dimensions merged into groups, which are then permuted.
struct Matrix {
  Matrix() = default;
  Matrix(Value tensor, ArrayRef<int64_t> splits)
      : tensor(tensor), splits(splits),
        order(llvm::to_vector(llvm::seq<int64_t>(splits.size() + 1))) {}

  /// All of its elements in order, in rows of `columns`.
  static Matrix recut(Value tensor, int64_t columns);

  SmallVector<int64_t, 3> getShape() const;
  bool isTransposed() const { return !llvm::is_sorted(order); }
  /// The tensor's element at these indices of the matrix.
  std::optional<Element> getElement(ArrayRef<AffineExpr> indices) const;

  bool operator==(const Matrix &other) const {
    return tensor == other.tensor && splits == other.splits &&
           order == other.order && columns == other.columns;
  }

  Value tensor;
  /// The dimension at which each group but the first starts.
  SmallVector<int64_t, 2> splits;
  /// The group that each of the matrix's dimensions is.
  SmallVector<int64_t, 3> order;
  /// Not 0 if it is recut.
  int64_t columns = 0;
};

/// The matrix in which `element` is at `indices`. It may be recut if the number
/// of its `columns` is given.
std::optional<Matrix> matchMatrix(const Element &element, const Loops &loops,
                                  ArrayRef<AffineExpr> indices,
                                  int64_t columns = 0);

/// Reshapes, transposes and converts to elements of `type`, as far as needed.
Value materialize(ImplicitLocOpBuilder &builder, const Matrix &matrix,
                  Type type = {});

/// Gives a tensor that has the sizes of `like` the shape of its tensor.
Value unmerge(ImplicitLocOpBuilder &builder, Value tensor, const Matrix &like);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_MATRIX_H
