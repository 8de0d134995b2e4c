// Moves reshapes out of the way of a matmul's consumers.

#include "Matrix.h"
#include "Normalize.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Upstream's elementwise fusion spreads a reshape of N over all the consumers
/// of a matmul. They fold into it only once they work on its own shape again.
static bool splitsColumnsOfMatmul(OpOperand *operand) {
  auto expand = operand->get().getDefiningOp<tensor::ExpandShapeOp>();
  if (!expand || expand.getSrcType().getRank() == 0 ||
      expand.getReassociationIndices().back().size() == 1 ||
      !isPointwise(operand->getOwner()))
    return false;
  SetVector<Operation *> sources;
  sources.insert(expand);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next];
    if (isa<MatmulOpInterface>(op))
      return true;
    for (Value input : op->getOperands())
      if (input.getDefiningOp() && (isView(op) || isPointwise(op)))
        sources.insert(input.getDefiningOp());
  }
  return false;
}

/// A transpose that moves only dimensions of size 1, as `einsum` makes, moves
/// no element.
static LogicalResult transposeToReshape(linalg::TransposeOp op,
                                        PatternRewriter &rewriter) {
  auto from = dyn_cast<RankedTensorType>(op.getInput().getType());
  if (!from || !op.getInit().getDefiningOp<tensor::EmptyOp>())
    return rewriter.notifyMatchFailure(op, "has a destination");
  SmallVector<int64_t> moved, shape;
  for (int64_t axis : op.getPermutation())
    if (shape.emplace_back(from.getDimSize(axis)) != 1)
      moved.push_back(axis);
  if (moved.empty() || !llvm::is_sorted(moved) ||
      from.clone(shape) != op.getInit().getType())
    return rewriter.notifyMatchFailure(op, "moves elements");
  // Each size of 1 joins the dimension before it, or else the first.
  auto getGroups = [](ArrayRef<int64_t> sizes) {
    SmallVector<ReassociationIndices> groups(1);
    bool isTaken = false;
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      if (size != 1 && std::exchange(isTaken, true))
        groups.emplace_back();
      groups.back().push_back(static_cast<int64_t>(axis));
    }
    return groups;
  };
  Value squeezed = rewriter.createOrFold<tensor::CollapseShapeOp>(
      op.getLoc(), op.getInput(), getGroups(from.getShape()));
  rewriter.replaceOpWithNewOp<tensor::ExpandShapeOp>(
      op, op.getInit().getType(), squeezed, getGroups(shape),
      tensor::getMixedSizes(rewriter, op.getLoc(), op.getInit()));
  return success();
}

/// Blocks of 1x128 are the same however many make a row. A matmul can quantise
/// its result only in its own shape.
static LogicalResult quantizeBeforeReshape(QuantizeOp op,
                                           PatternRewriter &rewriter) {
  Value x = op.getX();
  while (isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
      x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  auto getColumns = [](Value matrix) -> int64_t {
    ArrayRef<int64_t> shape = cast<ShapedType>(matrix.getType()).getShape();
    bool fits =
        shape.size() == 2 && shape[1] > 0 && shape[1] % kOutputScaleWidth == 0;
    return fits ? shape[1] : 0;
  };
  int64_t columns = getColumns(x), before = getColumns(op.getX());
  if (!columns || !before || columns == before ||
      getColumns(op.getData()) != before ||
      op.getScaling() !=
          ScalingAttr::get(op.getContext(), 1, kOutputScaleWidth) ||
      op.getGather() || op.getScatter() || op.getTranspose() ||
      op.getGivenScales() ||
      !llvm::all_of(op.getDpsInits(), [](Value destination) {
        return destination.getDefiningOp<tensor::EmptyOp>();
      }))
    return rewriter.notifyMatchFailure(op, "is not of a reshaped matrix");

  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  OpFoldResult rows = tensor::getMixedSize(builder, op.getLoc(), x, 0);
  SmallVector<Value> operands{x}, results;
  const int64_t widths[] = {1, kOutputScaleWidth};
  for (auto [old, width] : llvm::zip_equal(op.getDpsInits(), widths))
    operands.push_back(tensor::EmptyOp::create(
        builder,
        ArrayRef<OpFoldResult>{rows, builder.getIndexAttr(columns / width)},
        getElementTypeOrSelf(old)));
  auto quantize =
      QuantizeOp::create(builder, ValueRange(operands).drop_front().getTypes(),
                         operands, op->getAttrs());
  for (auto [old, result, width] :
       llvm::zip_equal(op.getResults(), quantize.getResults(), widths))
    results.push_back(builder.createOrFold<tensor::CastOp>(
        old.getType(),
        materialize(builder, Matrix::recut(result, before / width))));
  rewriter.replaceOp(op, results);
  return success();
}

void mlir::fp8gemm::populateViewPatterns(RewritePatternSet &patterns) {
  linalg::populateFoldReshapeOpsByCollapsingPatterns(patterns,
                                                     splitsColumnsOfMatmul);
  patterns.add(transposeToReshape);
  patterns.add(quantizeBeforeReshape);
}
