// Sees a tensor of any rank as the matrix, or the stack of them, that an op
// wants.

#include "Matrix.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {

static ArrayRef<int64_t> getSizes(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

/// Those of `all`, one for each dimension of the tensor, that are in `group`.
template <typename T>
static ArrayRef<T> getGroup(const Matrix &matrix, ArrayRef<T> all,
                            size_t group) {
  if (group < matrix.splits.size())
    all = all.take_front(matrix.splits[group]);
  return all.drop_front(group > 0 ? matrix.splits[group - 1] : 0);
}

Matrix Matrix::recut(Value tensor, int64_t columns) {
  Matrix matrix(tensor, {});
  matrix.columns = columns;
  return matrix;
}

SmallVector<int64_t, 3> Matrix::getShape() const {
  SmallVector<int64_t, 3> shape;
  for (int64_t group : order)
    shape.push_back(getMergedSize(getGroup(*this, getSizes(tensor), group)));
  if (!columns)
    return shape;
  return {ShapedType::isStatic(shape[0]) ? shape[0] / columns : shape[0],
          columns};
}

std::optional<Element> Matrix::getElement(ArrayRef<AffineExpr> indices) const {
  SmallVector<AffineExpr> positions =
      columns ? SmallVector<AffineExpr>{indices[0] * columns + indices[1]}
              : applyPermutation(indices, invertPermutationVector(order));
  Element element{tensor, {}};
  for (auto [group, position] : llvm::enumerate(positions)) {
    auto digits = fp8gemm::delinearize(
        position, getGroup(*this, getSizes(tensor), group));
    if (!digits)
      return std::nullopt;
    element.indices.append(*digits);
  }
  return element;
}

std::optional<Matrix> matchMatrix(const Element &element, const Loops &loops,
                                  ArrayRef<AffineExpr> indices,
                                  int64_t columns) {
  if (!isa_and_present<TypedValue<RankedTensorType>>(element.value))
    return std::nullopt;
  auto isAt = [&](const Matrix &matrix, ArrayRef<AffineExpr> wanted) {
    return llvm::all_of(llvm::zip_equal(matrix.order, wanted), [&](auto pair) {
      auto [group, index] = pair;
      std::optional<AffineExpr> position = linearize(
          getGroup(matrix, ArrayRef(element.indices), group),
          getGroup(matrix, element.getShape(), group), index.getContext());
      return position && loops.getOffset(*position, index) == 0;
    });
  };
  // A split in the middle comes first, as it may need no reshaping.
  auto rank = static_cast<int64_t>(element.indices.size());
  SmallVector<SmallVector<int64_t, 2>> choices;
  for (int64_t step = 1; step <= rank + 1; ++step) {
    int64_t split = step % (rank + 1);
    if (indices.size() == 2)
      choices.push_back({split});
    for (int64_t more = 1; indices.size() == 3 && more <= rank - split + 1;
         ++more)
      choices.push_back({split, split + more % (rank - split + 1)});
  }
  Matrix matrix(element.value, choices.front());
  do {
    for (const SmallVector<int64_t, 2> &splits : choices) {
      matrix.splits = splits;
      if (isAt(matrix, indices))
        return matrix;
    }
  } while (std::next_permutation(matrix.order.begin(), matrix.order.end()));

  int64_t count = getMergedSize(element.getShape());
  if (columns <= 0 || indices.size() != 2 || rank == 0 || element.isLookedUp ||
      (ShapedType::isStatic(count) && count % columns != 0))
    return std::nullopt;
  matrix = Matrix::recut(element.value, columns);
  if (isAt(matrix, indices[0] * columns + indices[1]))
    return matrix;
  return std::nullopt;
}

namespace {
/// The two reshapes from a tensor to its matrix, before any transposing.
struct Regrouping {
  explicit Regrouping(const Matrix &matrix);

  /// The dimensions of the tensor, and of the matrix, in each group that has
  /// some of both.
  SmallVector<ReassociationIndices> ofTensor, ofMatrix;
};
} // namespace

Regrouping::Regrouping(const Matrix &matrix) {
  auto axes =
      llvm::to_vector(llvm::seq<int64_t>(getSizes(matrix.tensor).size()));
  ReassociationIndices pending;
  for (int64_t group : llvm::seq<int64_t>(matrix.order.size())) {
    pending.push_back(group);
    ArrayRef<int64_t> merged = getGroup(matrix, ArrayRef(axes), group);
    if (merged.empty())
      continue;
    ofTensor.emplace_back(merged);
    ofMatrix.push_back(std::exchange(pending, {}));
  }
  if (matrix.columns)
    pending.push_back(1);
  if (!ofMatrix.empty())
    ofMatrix.back().append(pending);
}

static Value collapse(ImplicitLocOpBuilder &builder, Value tensor,
                      ArrayRef<ReassociationIndices> groups) {
  if (getSizes(tensor).size() == groups.size())
    return tensor;
  return tensor::CollapseShapeOp::create(builder, tensor, groups);
}

static Value transpose(ImplicitLocOpBuilder &builder, Value tensor,
                       ArrayRef<int64_t> order) {
  if (llvm::is_sorted(order))
    return tensor;
  Value empty = tensor::EmptyOp::create(
      builder,
      applyPermutation(tensor::getMixedSizes(builder, builder.getLoc(), tensor),
                       order),
      getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(builder, tensor, empty, order)
      ->getResult(0);
}

Value materialize(ImplicitLocOpBuilder &builder, const Matrix &matrix,
                  Type type) {
  Regrouping groups(matrix);
  Value tensor = collapse(builder, matrix.tensor, groups.ofTensor);
  Type given = getElementTypeOrSelf(tensor);
  SmallVector<int64_t> shape(matrix.getShape());
  if (matrix.isTransposed())
    shape = applyPermutation(shape, invertPermutationVector(matrix.order));
  if (shape.size() != groups.ofTensor.size())
    tensor = tensor::ExpandShapeOp::create(
        builder, RankedTensorType::get(shape, given), tensor, groups.ofMatrix);
  tensor = transpose(builder, tensor, matrix.order);
  if (!type || type == given)
    return tensor;
  Value empty = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), tensor), type);
  return linalg::CopyOp::create(builder, tensor, empty).getResult(0);
}

Value unmerge(ImplicitLocOpBuilder &builder, Value tensor, const Matrix &like) {
  auto type = cast<RankedTensorType>(like.tensor.getType())
                  .clone(getElementTypeOrSelf(tensor));
  Regrouping groups(like);
  tensor = transpose(builder, tensor, invertPermutationVector(like.order));
  tensor = collapse(builder, tensor, groups.ofMatrix);
  if (getSizes(tensor).size() == getSizes(like.tensor).size())
    return builder.createOrFold<tensor::CastOp>(type, tensor);
  // Sizes from the first destination show that the result is still that buffer.
  Value first = like.tensor;
  while (auto op = first.getDefiningOp<DestinationStyleOpInterface>())
    first = op.getTiedOpOperand(cast<OpResult>(first))->get();
  return tensor::ExpandShapeOp::create(
      builder, type, tensor, groups.ofTensor,
      tensor::getMixedSizes(builder, builder.getLoc(), first));
}

} // namespace mlir::fp8gemm
