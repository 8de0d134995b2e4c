// Gives equal sizes one value, and rewrites what then turns out to be a view or
// an indexing map.

#include "Normalize.h"
#include "Sizes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Replaces uses, and erases nothing: the analysis refers to the old values.
class SizeNormalizer {
public:
  explicit SizeNormalizer(func::FuncOp function)
      : function(function), sizes(function),
        entry(ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                 &function.front())) {}
  void run();

private:
  Value getDim(SizeAnalysis::Unknown unknown) {
    return tensor::DimOp::create(entry, unknown.first, unknown.second);
  }
  OpFoldResult materialize(const Size &size);
  void replaceInteger(Operation *op);
  void replaceReshape(tensor::ReshapeOp op);
  void replaceSlice(tensor::ExtractSliceOp op);
  AffineExpr getIndex(linalg::GenericOp op, Value index, const Size &size);
  void replaceExtract(tensor::ExtractOp op);

  func::FuncOp function;
  SizeAnalysis sizes;
  ImplicitLocOpBuilder entry;
};
} // namespace

OpFoldResult SizeNormalizer::materialize(const Size &size) {
  if (size.unknowns.empty())
    return entry.getIndexAttr(size.factor);
  Value product = arith::ConstantIndexOp::create(entry, size.factor);
  for (unsigned number : size.unknowns)
    product = entry.createOrFold<arith::MulIOp>(
        getDim(sizes.getUnknown(number)), product);
  return product;
}

void SizeNormalizer::replaceInteger(Operation *op) {
  if (op->getNumResults() != 1 || op->hasTrait<OpTrait::ConstantLike>())
    return;
  Value old = op->getResult(0);
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    if (std::optional<bool> holds = sizes.decide(compare))
      old.replaceAllUsesWith(
          arith::ConstantOp::create(entry, entry.getBoolAttr(*holds)));
    return;
  }
  if (!old.getType().isIndex() && !old.getType().isInteger(64))
    return;
  Size size = sizes.get(old);
  if (sizes.isOfArguments(size))
    old.replaceAllUsesWith(getValueOrCreateCastToIndexLike(
        entry, entry.getLoc(), old.getType(),
        getValueOrCreateConstantIndexOp(entry, entry.getLoc(),
                                        materialize(size))));
}

/// Collapses the dimensions between the places where both shapes have a
/// boundary, and expands them again.
void SizeNormalizer::replaceReshape(tensor::ReshapeOp op) {
  struct Side {
    RankedTensorType type;
    SmallVector<OpFoldResult> shape;
    /// The number of elements up to and including each axis.
    SmallVector<Size> counts;
    SmallVector<ReassociationIndices> groups;
  } from, to;
  for (auto [side, tensor] : {std::pair<Side *, Value>(&from, op.getSource()),
                              std::pair<Side *, Value>(&to, op)}) {
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (!type || type.getRank() == 0)
      return;
    std::optional<Size> count = Size();
    for (int64_t axis : llvm::seq(type.getRank())) {
      Size size = sizes.get(tensor, axis);
      count = multiply(count, size);
      if (!count || count->factor <= 0 || !sizes.isOfArguments(size))
        return;
      side->shape.push_back(materialize(size));
      side->counts.push_back(*count);
    }
    side->type = type.clone(decomposeMixedValues(side->shape).first);
  }
  if (!(from.counts.back() == to.counts.back()))
    return;

  auto endGroup = [](Side &side, int64_t last) {
    int64_t first = side.groups.empty() ? 0 : side.groups.back().back() + 1;
    side.groups.push_back(llvm::to_vector<2>(llvm::seq_inclusive(first, last)));
  };
  ArrayRef<Size> open = ArrayRef(to.counts).drop_back();
  for (auto [axis, count] :
       llvm::enumerate(ArrayRef(from.counts).drop_back())) {
    const Size *match = llvm::find(open, count);
    if (match == open.end())
      continue;
    endGroup(from, static_cast<int64_t>(axis));
    endGroup(to, match - to.counts.begin());
    open = open.drop_front(match - open.begin() + 1);
  }
  endGroup(from, from.type.getRank() - 1);
  endGroup(to, to.type.getRank() - 1);

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value view = builder.createOrFold<tensor::CastOp>(from.type, op.getSource());
  if (from.groups.size() < from.shape.size())
    view = tensor::CollapseShapeOp::create(builder, view, from.groups);
  if (to.groups.size() < to.shape.size())
    view = tensor::ExpandShapeOp::create(builder, to.type, view, to.groups,
                                         to.shape);
  op.replaceAllUsesWith(
      builder.createOrFold<tensor::CastOp>(op.getType(), view));
}

void SizeNormalizer::replaceSlice(tensor::ExtractSliceOp op) {
  if (op.getType() == op.getSourceType() && op.hasUnitStride() &&
      op.hasZeroOffset() &&
      llvm::all_of(llvm::seq(op.getType().getRank()), [&](int64_t axis) {
        return sizes.get(op, axis) == sizes.get(op.getSource(), axis);
      }))
    op.replaceAllUsesWith(op.getSource());
}

/// The index as an indexing map has it, if it runs over all of `size`.
AffineExpr SizeNormalizer::getIndex(linalg::GenericOp op, Value index,
                                    const Size &size) {
  if (size == Size())
    return getAffineConstantExpr(0, op.getContext());
  // PyTorch broadcasts by `size == 1 ? 0 : i`. Where i < size, that is i.
  if (auto select = index.getDefiningOp<arith::SelectOp>()) {
    auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
    if (compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
        sizes.get(compare.getLhs()) == size && isOneInteger(compare.getRhs()) &&
        isZeroInteger(select.getTrueValue()))
      index = select.getFalseValue();
  }
  auto loop = index.getDefiningOp<linalg::IndexOp>();
  Value operand;
  unsigned axis = 0;
  if (!loop || loop->getParentOp() != op ||
      failed(cast<linalg::LinalgOp>(*op).mapIterationSpaceDimToOperandDim(
          loop.getDim(), operand, axis)) ||
      !(sizes.get(operand, axis) == size))
    return {};
  return getAffineDimExpr(loop.getDim(), op.getContext());
}

void SizeNormalizer::replaceExtract(tensor::ExtractOp op) {
  auto parent = dyn_cast<linalg::GenericOp>(op->getParentOp());
  if (!parent || !parent.hasPureTensorSemantics() ||
      op.getTensor().getParentBlock() == op->getBlock())
    return;
  SmallVector<AffineExpr> indices;
  for (auto [axis, index] : llvm::enumerate(op.getIndices()))
    if (!indices.emplace_back(
            getIndex(parent, index,
                     sizes.get(op.getTensor(), static_cast<int64_t>(axis)))))
      return;
  IRRewriter rewriter(op.getContext());
  op.replaceAllUsesWith(addInput(
      rewriter, parent, op.getTensor(),
      AffineMap::get(parent.getNumLoops(), 0, indices, op.getContext())));
}

void SizeNormalizer::run() {
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != function && op->hasTrait<OpTrait::IsIsolatedFromAbove>())
      return WalkResult::skip();
    ops.push_back(op);
    return WalkResult::advance();
  });
  // From here on one size stands for both, so the check must come first.
  for (auto [left, right, origin] : sizes.getRequirements()) {
    auto check = dyn_cast<cf::AssertOp>(origin);
    Value first = getDim(left), second = getDim(right);
    cf::AssertOp::create(
        entry, origin->getLoc(),
        arith::CmpIOp::create(entry, arith::CmpIPredicate::eq, first, second),
        check ? check.getMsg() : "a reshape must keep the number of elements");
  }
  for (Operation *op : ops) {
    if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
      replaceReshape(reshape);
    else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      replaceSlice(slice);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      replaceExtract(extract);
  }
  for (Operation *op : llvm::reverse(ops))
    replaceInteger(op);
}

void mlir::fp8gemm::normalizeSizes(func::FuncOp function) {
  if (!function.isExternal())
    SizeNormalizer(function).run();
}
