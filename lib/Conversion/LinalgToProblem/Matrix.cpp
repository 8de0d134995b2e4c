// Sees a tensor of any rank as the matrix that an op wants.

#include "Matrix.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {

SmallVector<int64_t, 2> Matrix::getShape() const {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return {getMergedSize(shape.take_front(split)),
          getMergedSize(shape.drop_front(split))};
}

std::optional<Matrix> matchMatrix(const Element &element, const Loops &loops,
                                  AffineExpr row, AffineExpr column) {
  if (!isa_and_present<TypedValue<RankedTensorType>>(element.value))
    return std::nullopt;
  auto isIndex = [&](int64_t begin, int64_t end, AffineExpr wanted) {
    std::optional<AffineExpr> index = linearize(
        ArrayRef(element.indices).slice(begin, end - begin),
        element.getShape().slice(begin, end - begin), row.getContext());
    return index && loops.getOffset(*index, wanted) == 0;
  };
  auto rank = static_cast<int64_t>(element.indices.size());
  for (bool transposed : {false, true}) {
    // A split in the middle comes first, as it may need no reshaping.
    for (int64_t step = 1; step <= rank + 1; ++step) {
      int64_t split = step % (rank + 1);
      if (isIndex(0, split, transposed ? column : row) &&
          isIndex(split, rank, transposed ? row : column))
        return Matrix{element.value, split, transposed};
    }
  }
  return std::nullopt;
}

/// The dimensions that make up its rows and its columns, if there are any.
static SmallVector<ReassociationIndices> getGroups(const Matrix &matrix) {
  int64_t rank = cast<ShapedType>(matrix.tensor.getType()).getRank();
  SmallVector<ReassociationIndices> groups{
      llvm::to_vector<2>(llvm::seq(matrix.split)),
      llvm::to_vector<2>(llvm::seq(matrix.split, rank))};
  llvm::erase_if(groups, std::mem_fn(&ReassociationIndices::empty));
  return groups;
}

static Value reshape(ImplicitLocOpBuilder &builder, const Matrix &matrix) {
  auto type = cast<RankedTensorType>(matrix.tensor.getType());
  SmallVector<ReassociationIndices> groups = getGroups(matrix);
  Value tensor = matrix.tensor;
  if (type.getRank() > static_cast<int64_t>(groups.size()))
    tensor = tensor::CollapseShapeOp::create(builder, tensor, groups);
  if (groups.size() == 2)
    return tensor;

  SmallVector<int64_t> shape{1, 1};
  if (!groups.empty()) {
    shape[matrix.split == 0 ? 1 : 0] =
        cast<ShapedType>(tensor.getType()).getDimSize(0);
    groups.front() = {0, 1};
  }
  return tensor::ExpandShapeOp::create(builder, type.clone(shape), tensor,
                                       groups);
}

Value materialize(ImplicitLocOpBuilder &builder, const Matrix &matrix,
                  Type type) {
  Value tensor = reshape(builder, matrix);
  Type given = getElementTypeOrSelf(tensor);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, builder.getLoc(), tensor);
  if (matrix.transposed) {
    std::swap(sizes[0], sizes[1]);
    Value empty = tensor::EmptyOp::create(builder, sizes, given);
    tensor = linalg::TransposeOp::create(builder, tensor, empty,
                                         ArrayRef<int64_t>{1, 0})
                 ->getResult(0);
  }
  if (!type || type == given)
    return tensor;
  Value empty = tensor::EmptyOp::create(builder, sizes, type);
  return linalg::CopyOp::create(builder, tensor, empty).getResult(0);
}

Value unmerge(ImplicitLocOpBuilder &builder, Value tensor, const Matrix &like) {
  auto type = cast<RankedTensorType>(like.tensor.getType())
                  .clone(getElementTypeOrSelf(tensor));
  SmallVector<ReassociationIndices> groups = getGroups(like);
  if (groups.size() < 2)
    tensor = tensor::CollapseShapeOp::create(
        builder, tensor,
        SmallVector<ReassociationIndices>(groups.size(), {0, 1}));
  if (tensor.getType() == type)
    return tensor;
  // Sizes from the first destination show that the result is still that buffer.
  Value first = like.tensor;
  while (auto op = first.getDefiningOp<DestinationStyleOpInterface>())
    first = op.getTiedOpOperand(cast<OpResult>(first))->get();
  return tensor::ExpandShapeOp::create(
      builder, type, tensor, groups,
      tensor::getMixedSizes(builder, builder.getLoc(), first));
}

} // namespace mlir::fp8gemm
