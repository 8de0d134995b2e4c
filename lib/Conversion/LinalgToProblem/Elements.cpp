// Follows one element of a tensor back through the ops that made it.

#include "Elements.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {

bool hasRowSymbol(AffineExpr index) {
  return index.isFunctionOfSymbol(0) || index.isFunctionOfSymbol(1);
}

ArrayRef<int64_t> Element::getShape() const {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

bool Element::picksOneOf(size_t axis) const {
  return isa<AffineConstantExpr>(indices[axis]) && getShape()[axis] != 1;
}

AffineExpr Loops::simplify(AffineExpr index) const {
  AffineExpr zero = getAffineConstantExpr(0, index.getContext());
  SmallVector<std::optional<int64_t>> least(sizes.size(), 0), most;
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    most.push_back(size > 0 ? std::optional(size - 1) : std::nullopt);
    if (size == 1)
      index = index.replace(getAffineDimExpr(loop, index.getContext()), zero);
  }
  index = simplifyAffineExpr(index, sizes.size(), kRowSymbols);
  if (hasRowSymbol(index))
    return index;
  auto getBound = [&](bool isUpper) {
    return getBoundForAffineExpr(index, sizes.size(), 0, least, most, isUpper);
  };
  return getBound(false) == 0 && getBound(true) == 0 ? zero : index;
}

std::optional<int64_t> Loops::getOffset(AffineExpr index,
                                        AffineExpr base) const {
  AffineExpr difference = simplify(simplify(index) - simplify(base));
  if (auto constant = dyn_cast<AffineConstantExpr>(difference))
    return constant.getValue();
  return std::nullopt;
}

Element Iteration::getOperand(OpOperand *operand) {
  Element element{operand->get(), {}, isLookedUp};
  for (AffineExpr index : op.getMatchingIndexingMap(operand).getResults())
    element.indices.push_back(index.replaceDims(indices));
  return element;
}

/// An index that the body computes from its loops', or null. Being an index,
/// what is divided is not negative, so every kind of division is alike.
static AffineExpr getIndex(Iteration &iteration, Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return getAffineConstantExpr(*constant, value.getContext());
  Operation *op = value.getDefiningOp();
  if (!op || op->getParentOp() != iteration.op)
    return {};
  if (auto loop = dyn_cast<linalg::IndexOp>(op))
    return iteration.indices[loop.getDim()];

  SmallVector<AffineExpr> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(getIndex(iteration, operand)))
      return {};
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    AffineMap map = apply.getAffineMap();
    return map.getResult(0).replaceDimsAndSymbols(
        ArrayRef(operands).take_front(map.getNumDims()),
        ArrayRef(operands).drop_front(map.getNumDims()));
  }
  if (!isa<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(op) ||
      !op->getOperand(0).getDefiningOp<linalg::IndexOp>() ||
      getConstantIntValue(op->getOperand(1)).value_or(0) <= 0)
    return {};
  return operands[0].floorDiv(operands[1]);
}

std::optional<Element> Iteration::getSource(Value scalar) {
  if (auto extract = scalar.getDefiningOp<tensor::ExtractOp>()) {
    Element element{extract.getTensor(), {}, !extract.getIndices().empty()};
    for (Value index : extract.getIndices())
      element.indices.push_back(getIndex(*this, index));
    // The symbols mean the same only where indexing maps tie the sizes.
    auto isKnown = [](AffineExpr index) {
      return index && !hasRowSymbol(index);
    };
    if (llvm::all_of(element.indices, isKnown) &&
        element.value.getParentBlock() != op.getBlock())
      return element;
  }
  if (scalar.getParentBlock() != op.getBlock() ||
      scalar.getDefiningOp<arith::ConstantOp>())
    return Element{scalar, {}};
  if (auto argument = dyn_cast<BlockArgument>(scalar))
    return getOperand(&op->getOpOperand(argument.getArgNumber()));
  return std::nullopt;
}

bool isPointwise(Operation *op) {
  auto structured = dyn_cast_if_present<linalg::LinalgOp>(op);
  return structured && structured.hasPureTensorSemantics() &&
         op->getNumResults() == 1 && structured.getNumReductionLoops() == 0 &&
         structured.getIndexingMapMatchingResult(op->getResult(0))
             .isPermutation() &&
         isMemoryEffectFree(op);
}

std::optional<Iteration> getIteration(const Element &element) {
  if (!isPointwise(element.value.getDefiningOp()))
    return std::nullopt;
  Iteration iteration{element.value.getDefiningOp<linalg::LinalgOp>(), {}};
  AffineMap map =
      iteration.op.getIndexingMapMatchingResult(cast<OpResult>(element.value));
  for (AffineExpr index : inversePermutation(map).getResults())
    iteration.indices.push_back(index.replaceDims(element.indices));
  iteration.isLookedUp = element.isLookedUp;
  return iteration;
}

/// Without its leading sizes of 1, but never empty unless it was.
static ArrayRef<int64_t> dropLeadingOnes(ArrayRef<int64_t> shape) {
  while (shape.size() > 1 && shape.front() == 1)
    shape = shape.drop_front();
  return shape;
}

std::optional<AffineExpr> linearize(ArrayRef<AffineExpr> indices,
                                    ArrayRef<int64_t> shape,
                                    MLIRContext *context) {
  if (indices.empty())
    return getAffineConstantExpr(0, context);
  shape = dropLeadingOnes(shape);
  indices = indices.take_back(shape.size());
  AffineExpr position = indices.front();
  for (auto [index, size] : llvm::drop_begin(llvm::zip_equal(indices, shape))) {
    if (ShapedType::isStatic(size))
      position = position * size + index;
    else if (position == getAffineSymbolExpr(0, context) &&
             index == getAffineSymbolExpr(1, context))
      position = getAffineDimExpr(0, context);
    else
      return std::nullopt;
  }
  return simplifyAffineMap(
             AffineMap::inferFromExprList({ArrayRef(position)}, context)
                 .front())
      .getResult(0);
}

std::optional<SmallVector<AffineExpr, 3>> delinearize(AffineExpr position,
                                                      ArrayRef<int64_t> shape) {
  MLIRContext *context = position.getContext();
  SmallVector<AffineExpr, 3> all(shape.size(),
                                 getAffineConstantExpr(0, context));
  shape = dropLeadingOnes(shape);
  auto indices = MutableArrayRef(all).take_back(shape.size());
  if (shape.size() == kRowSymbols && ShapedType::isDynamic(shape.back()) &&
      position == getAffineDimExpr(0, context)) {
    bindSymbolsList(context, indices);
    return all;
  }
  // Only nested quotients cancel again in `linearize`.
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    if (shape[axis] <= 0)
      return std::nullopt;
    indices[axis] = position % shape[axis];
    position = position.floorDiv(shape[axis]);
  }
  indices.front() = position;
  return all;
}

int64_t getMergedSize(ArrayRef<int64_t> shape) {
  if (ShapedType::isDynamicShape(shape))
    return ShapedType::kDynamic;
  int64_t merged = 1;
  for (int64_t size : shape)
    merged = std::min(merged * std::min(size, kMaxSize + 1), kMaxSize + 1);
  return merged;
}

static std::optional<Element> lookThrough(tensor::ExpandShapeOp op,
                                          const Element &element) {
  Element source{op.getSrc(), {}, element.isLookedUp};
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    std::optional<AffineExpr> index = linearize(
        ArrayRef(element.indices).slice(group.front(), group.size()),
        element.getShape().slice(group.front(), group.size()), op.getContext());
    if (!index)
      return std::nullopt;
    source.indices.push_back(*index);
  }
  return source;
}

static std::optional<Element> lookThrough(tensor::CollapseShapeOp op,
                                          const Element &element) {
  Element source{op.getSrc(), {}, element.isLookedUp};
  for (auto [group, position] :
       llvm::zip_equal(op.getReassociationIndices(), element.indices)) {
    auto indices = delinearize(
        position, source.getShape().slice(group.front(), group.size()));
    if (!indices)
      return std::nullopt;
    source.indices.append(*indices);
  }
  // A second split of the rows may have another S.
  if (llvm::count_if(source.indices, hasRowSymbol) > kRowSymbols)
    return std::nullopt;
  source.indices.resize(source.getShape().size(),
                        getAffineConstantExpr(0, op.getContext()));
  return source;
}

static std::optional<Element> lookThrough(tensor::ExtractSliceOp op,
                                          const Element &element) {
  if (!op.getOffsets().empty() || !op.hasUnitStride())
    return std::nullopt;
  Element source{op.getSource(), {}, element.isLookedUp};
  llvm::SmallBitVector dropped = op.getDroppedDims();
  const AffineExpr *next = element.indices.begin();
  for (auto [axis, offset] : llvm::enumerate(op.getStaticOffsets()))
    source.indices.push_back(
        dropped[axis] ? getAffineConstantExpr(offset, op.getContext())
                      : *next++ + offset);
  return source;
}

std::optional<Element> lookThroughView(const Element &element) {
  Operation *op = element.value.getDefiningOp();
  if (!op)
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<Element>>(op)
      .Case<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
            tensor::ExtractSliceOp>(
          [&](auto view) { return lookThrough(view, element); })
      .Default(std::nullopt);
}

} // namespace mlir::fp8gemm
