// Follows one element of a tensor back through the ops that made it.

#include "Elements.h"

#include "Indices.h"

#include "mlir/IR/Matchers.h"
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

Element Iteration::getOperand(OpOperand *operand) {
  Element element{operand->get(), {}, isLookedUp};
  for (AffineExpr index : op.getMatchingIndexingMap(operand).getResults())
    element.indices.push_back(index.replaceDims(indices));
  return element;
}

std::optional<Element> Iteration::getSource(Value scalar) {
  if (auto extract = scalar.getDefiningOp<tensor::ExtractOp>()) {
    Element element{extract.getTensor(), {}, !extract.getIndices().empty()};
    for (Value index : extract.getIndices())
      element.indices.push_back(readIndex({*this, index}));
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

TypedAttr getSplat(Value value) {
  Attribute constant;
  if (matchPattern(value, m_Constant(&constant))) {
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    return isa<FloatAttr, IntegerAttr>(constant) ? cast<TypedAttr>(constant)
                                                 : nullptr;
  }
  Operation *op = value.getDefiningOp();
  if (isView(op))
    return getSplat(op->getOperand(0));
  if (!isPointwise(op))
    return nullptr;
  // A fill, or a broadcast.
  auto filler = cast<linalg::LinalgOp>(op);
  Value yielded = Iteration{filler, {}}.getYielded();
  auto argument = dyn_cast<BlockArgument>(yielded);
  return getSplat(argument && argument.getOwner() == filler.getBlock()
                      ? op->getOperand(argument.getArgNumber())
                      : yielded);
}

bool isZeros(Value value) {
  Attribute splat = getSplat(value);
  return splat && (matchPattern(splat, m_AnyZeroFloat()) ||
                   matchPattern(splat, m_Zero()));
}

bool isView(Operation *op) {
  return isa_and_present<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
                         tensor::CollapseShapeOp, tensor::CastOp>(op);
}

std::optional<Iteration> getStep(const Element &element,
                                 function_ref<AffineExpr(int64_t)> getIndex) {
  auto op = element.value.getDefiningOp<linalg::LinalgOp>();
  if (!op || op->getNumResults() != 1 || op.getNumReductionLoops() == 0 ||
      !op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return std::nullopt;
  AffineMap output = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  if (!output.isProjectedPermutation() ||
      output.getNumResults() != op.getNumParallelLoops() ||
      llvm::any_of(reduced,
                   [&](unsigned loop) { return output.isFunctionOfDim(loop); }))
    return std::nullopt;
  Iteration step{op, SmallVector<AffineExpr, 4>(op.getNumLoops()),
                 element.isLookedUp};
  for (auto [axis, index] : llvm::enumerate(element.indices))
    step.indices[output.getDimPosition(axis)] = index;
  for (unsigned loop : reduced)
    step.indices[loop] = getIndex(op.getStaticLoopRanges()[loop]);
  return step;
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
    else if (position == 0)
      position = index;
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
  if (shape.empty() || position == 0)
    return all;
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
      .Case([&](tensor::CastOp cast) -> std::optional<Element> {
        if (!isa<RankedTensorType>(cast.getSource().getType()))
          return std::nullopt;
        return Element{cast.getSource(), element.indices, element.isLookedUp};
      })
      .Default(std::nullopt);
}

} // namespace mlir::fp8gemm
