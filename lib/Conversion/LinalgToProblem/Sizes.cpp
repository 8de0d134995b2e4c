// Front ends compute a view's sizes by dividing one product of sizes by
// another. That is not affine, so upstream's ValueBounds cannot follow it.

#include "Sizes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Interfaces/Utils/InferIntRangeCommon.h"

namespace mlir::fp8gemm {

using MaybeSize = std::optional<Size>;

MaybeSize multiply(const MaybeSize &left, const MaybeSize &right) {
  Size product;
  if (!left || !right ||
      llvm::MulOverflow(left->factor, right->factor, product.factor))
    return std::nullopt;
  if (product.factor != 0)
    std::merge(left->unknowns.begin(), left->unknowns.end(),
               right->unknowns.begin(), right->unknowns.end(),
               std::back_inserter(product.unknowns));
  // Repeated squares would otherwise double the list each time.
  constexpr size_t kMaxUnknowns = 8;
  return product.unknowns.size() > kMaxUnknowns ? MaybeSize() : product;
}

/// Only if nothing remains, so that every kind of division is alike.
static MaybeSize divide(const MaybeSize &left, const MaybeSize &right) {
  if (!left || !right || left->factor < 0 || right->factor <= 0 ||
      left->factor % right->factor != 0 ||
      !llvm::includes(left->unknowns, right->unknowns))
    return std::nullopt;
  Size quotient{left->factor / right->factor, {}};
  std::set_difference(left->unknowns.begin(), left->unknowns.end(),
                      right->unknowns.begin(), right->unknowns.end(),
                      std::back_inserter(quotient.unknowns));
  return quotient;
}

static MaybeSize add(const MaybeSize &left, const MaybeSize &right) {
  if (!left || !right)
    return std::nullopt;
  if (left->factor == 0 || right->factor == 0)
    return left->factor == 0 ? right : left;
  Size sum = *left;
  if (left->unknowns != right->unknowns ||
      llvm::AddOverflow(left->factor, right->factor, sum.factor))
    return std::nullopt;
  return sum.factor == 0 ? Size{0, {}} : sum;
}

/// Narrower integers may wrap around.
static bool isWide(Type type) { return type.isIndex() || type.isInteger(64); }

SizeAnalysis::SizeAnalysis(func::FuncOp function) {
  for (Value argument : function.getArguments())
    if (auto type = dyn_cast<RankedTensorType>(argument.getType()))
      for (int64_t axis : llvm::seq(type.getRank()))
        if (type.isDynamicDim(axis))
          unknowns.insert({argument, axis});
  argumentSizes = unknowns.size();

  // Only the ops that always run prove anything.
  for (Operation &op : function.front()) {
    tieOperands(&op);
    if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
      require(countElements(reshape.getSource()), countElements(reshape), &op);
    auto check = dyn_cast<cf::AssertOp>(op);
    auto compare =
        check ? check.getArg().getDefiningOp<arith::CmpIOp>() : nullptr;
    if (compare && compare.getPredicate() == arith::CmpIPredicate::eq)
      require(get(compare.getLhs()), get(compare.getRhs()), &op);
  }
}

void SizeAnalysis::require(const MaybeSize &left, const MaybeSize &right,
                           Operation *origin) {
  if (!left || !right || *left == *right || left->factor != right->factor ||
      left->unknowns.size() != 1 || right->unknowns.size() != 1 ||
      !isOfArguments(*left) || !isOfArguments(*right))
    return;
  auto [first, second] = std::minmax(left->unknowns[0], right->unknowns[0]);
  requirements.push_back({unknowns[first], unknowns[second], origin});
  solved[unknowns[second]] = {1, {first}};
  cache.clear();
}

/// JAX passes a dynamic size in a tensor. The operands of a linalg op agree on
/// the range of each loop, which shows what size it is.
void SizeAnalysis::tieOperands(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || !structured.hasPureTensorSemantics())
    return;
  for (unsigned loop : llvm::seq(structured.getNumLoops())) {
    SmallVector<std::pair<Value, unsigned>> axes;
    structured.mapIterationSpaceDimToAllOperandDims(loop, axes);
    auto sizes = llvm::map_to_vector(
        axes, [&](auto axis) { return get(axis.first, axis.second); });
    const Size *known = llvm::find_if(sizes, [&](const Size &size) {
      return !size.unknowns.empty() && isOfArguments(size);
    });
    for (const Size &size : sizes) {
      if (known == sizes.end() || size.factor != 1 || size.unknowns.size() != 1)
        continue;
      Unknown unknown = unknowns[size.unknowns.front()];
      if (unknown.second == kInteger && !isa<BlockArgument>(unknown.first)) {
        solved[unknown] = *known;
        cache.clear();
      }
    }
  }
}

bool SizeAnalysis::isOfArguments(const Size &size) const {
  return size.unknowns.empty() || size.unknowns.back() < argumentSizes;
}

Size SizeAnalysis::lookUp(Unknown unknown) {
  if (auto found = cache.find(unknown); found != cache.end())
    return found->second;
  MaybeSize size;
  if (auto found = solved.find(unknown); found != solved.end()) {
    size = Size{found->second.factor, {}};
    for (unsigned number : found->second.unknowns)
      size = multiply(size, lookUp(unknowns[number]));
  } else {
    size = unknown.second == kInteger
               ? computeInteger(unknown.first)
               : computeSize(unknown.first, unknown.second);
  }
  if (!size) {
    unknowns.insert(unknown);
    auto number = llvm::find(unknowns, unknown) - unknowns.begin();
    size = Size{1, {static_cast<unsigned>(number)}};
  }
  return cache[unknown] = *size;
}

Size SizeAnalysis::get(OpFoldResult integer) {
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return {*constant, {}};
  return lookUp({cast<Value>(integer), kInteger});
}

Size SizeAnalysis::get(Value tensor, int64_t axis) {
  int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(axis);
  return ShapedType::isStatic(size) ? Size{size, {}} : lookUp({tensor, axis});
}

MaybeSize SizeAnalysis::countElements(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  MaybeSize count = type ? Size() : MaybeSize();
  for (int64_t axis = 0; type && axis < type.getRank(); ++axis)
    count = multiply(count, get(tensor, axis));
  return count;
}

MaybeSize SizeAnalysis::computeSize(Value tensor, int64_t axis) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return std::nullopt;
  if (auto empty = dyn_cast<tensor::EmptyOp>(op))
    return get(empty.getMixedSizes()[axis]);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return get(expand.getMixedOutputShape()[axis]);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    MaybeSize size = Size();
    SmallVector<ReassociationIndices, 4> groups =
        collapse.getReassociationIndices();
    for (int64_t part : groups[axis])
      size = multiply(size, get(collapse.getSrc(), part));
    return size;
  }
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return get(slice.getSizes()[slice.getType().getDynamicDimIndex(axis)]);
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    if (auto shape = reshape.getShape().getDefiningOp<tensor::FromElementsOp>())
      return get(shape.getElements()[axis]);
  if (isa<tensor::CastOp>(op) &&
      isa<RankedTensorType>(op->getOperand(0).getType()))
    return get(op->getOperand(0), axis);
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
    return get(writer.getTiedOpOperand(cast<OpResult>(tensor))->get(), axis);
  return std::nullopt;
}

MaybeSize SizeAnalysis::evaluate(AffineExpr expression, AffineMap map,
                                 ValueRange operands) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return Size{constant.getValue(), {}};
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return get(operands[dimension.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return get(operands[map.getNumDims() + symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expression);
  MaybeSize left = evaluate(binary.getLHS(), map, operands);
  MaybeSize right = evaluate(binary.getRHS(), map, operands);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return add(left, right);
  case AffineExprKind::Mul:
    return multiply(left, right);
  case AffineExprKind::Mod:
    return divide(left, right) ? Size{0, {}} : MaybeSize();
  default:
    return divide(left, right);
  }
}

MaybeSize SizeAnalysis::computeInteger(Value integer) {
  Operation *op = integer.getDefiningOp();
  if (!op || !isWide(integer.getType()))
    return std::nullopt;
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    int64_t axis = dim.getConstantIndex().value_or(-1);
    if (type && axis >= 0 && axis < type.getRank())
      return get(dim.getSource(), axis);
  }
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return evaluate(apply.getAffineMap().getResult(0), apply.getAffineMap(),
                    apply.getOperands());
  if (isa<arith::SelectOp, arith::ExtUIOp>(op)) {
    auto compare = op->getOperand(0).getDefiningOp<arith::CmpIOp>();
    std::optional<bool> holds = compare ? decide(compare) : std::nullopt;
    if (holds && isa<arith::SelectOp>(op))
      return get(op->getOperand(*holds ? 1 : 2));
    return holds ? Size{*holds ? 1 : 0, {}} : MaybeSize();
  }
  if (isa<arith::IndexCastOp>(op) && isWide(op->getOperand(0).getType()))
    return get(op->getOperand(0));
  if (!isa<arith::ArithDialect>(op->getDialect()) || op->getNumOperands() != 2)
    return std::nullopt;

  Size left = get(op->getOperand(0)), right = get(op->getOperand(1));
  if (isa<arith::MulIOp>(op))
    return multiply(left, right);
  if (isa<arith::AddIOp>(op))
    return add(left, right);
  if (isa<arith::SubIOp>(op))
    return add(left, multiply(right, Size{-1, {}}));
  if (!isOfArguments(left) || !isOfArguments(right))
    return std::nullopt;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp,
          arith::CeilDivSIOp>(op))
    return divide(left, right);
  if (isa<arith::RemSIOp, arith::RemUIOp>(op) && divide(left, right))
    return Size{0, {}};
  if (isa<arith::MaxSIOp, arith::MinSIOp>(op))
    for (auto [low, high] : {std::pair(left, right), std::pair(right, left)})
      if (decide(arith::CmpIPredicate::sle, low, high) == true)
        return isa<arith::MaxSIOp>(op) ? high : low;
  return std::nullopt;
}

std::optional<bool> SizeAnalysis::decide(arith::CmpIPredicate predicate,
                                         const Size &left,
                                         const Size &right) const {
  constexpr unsigned kBits = 64;
  if (left == right)
    return arith::applyCmpPredicate(predicate, APInt(kBits, 0),
                                    APInt(kBits, 0));
  auto getRange = [&](const Size &size) {
    if (size.unknowns.empty())
      return ConstantIntRanges::constant(APInt(kBits, size.factor, true));
    if (size.factor < 0 || !isOfArguments(size))
      return ConstantIntRanges::maxRange(kBits);
    // A slice to the end of an axis compares its size with the largest i64.
    return ConstantIntRanges::fromSigned(APInt(kBits, 0),
                                         APInt::getSignedMaxValue(kBits) - 1);
  };
  return intrange::evaluatePred(static_cast<intrange::CmpPredicate>(predicate),
                                getRange(left), getRange(right));
}

std::optional<bool> SizeAnalysis::decide(arith::CmpIOp compare) {
  if (!isWide(compare.getLhs().getType()))
    return std::nullopt;
  return decide(compare.getPredicate(), get(compare.getLhs()),
                get(compare.getRhs()));
}

} // namespace mlir::fp8gemm
