// Writes out a product of factors, by inlining the body of each pointwise op
// that they come from.

#include "Formula.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::fp8gemm {

Formula::Formula(ArrayRef<Factor> factors, Type type, const Loops &loops)
    : loops(loops), inner(factors.front().value.getLoc(), type.getContext()) {
  for (size_t loop = 0; loop < loops.sizes.size(); ++loop)
    code.addArgument(inner.getIndexType(), inner.getLoc());
  inner.setInsertionPointToEnd(&code);
  for (Factor factor : factors) {
    IRMapping known;
    sequenceLength = nullptr;
    if (factor.body)
      sequenceLength = findSequenceLength(
          factor.body->getOperand(factor.body->op.getDpsInitOperand(0)));
    Value value = convertScalarToDtype(
        inner, inner.getLoc(),
        factor.body ? evaluate(*factor.body, factor.value, known)
                    : evaluate(factor),
        type, /*isUnsignedCast=*/false);
    if (!result && factor.divides)
      result = arith::ConstantOp::create(inner, inner.getFloatAttr(type, 1));
    if (factor.divides)
      result = arith::DivFOp::create(inner, result, value);
    else
      result = result ? arith::MulFOp::create(inner, result, value) : value;
  }
}

Value Formula::evaluate(AffineExpr index) {
  index = loops.simplify(index);
  SmallVector<Value> operands(code.getArguments());
  if (!hasRowSymbol(index)) {
    indices.push_back(index);
  } else {
    indices.append({inner.getAffineDimExpr(0), index});
    isComplete &= sequenceLength != nullptr;
    Value row = operands.front();
    Value length = sequenceLength ? sequenceLength : row;
    index = index.replaceSymbols({inner.getAffineDimExpr(operands.size()),
                                  inner.getAffineDimExpr(operands.size() + 1)});
    operands.push_back(arith::DivUIOp::create(inner, row, length));
    operands.push_back(arith::RemUIOp::create(inner, row, length));
  }
  return affine::AffineApplyOp::create(
      inner, AffineMap::get(operands.size(), 0, index), operands);
}

/// The size of the dimension that the second row symbol indexes, or null.
Value Formula::findSequenceLength(const Element &element) {
  for (auto [axis, index] : llvm::enumerate(element.indices))
    if (index == inner.getAffineSymbolExpr(1))
      return tensor::DimOp::create(inner, element.value,
                                   static_cast<int64_t>(axis));
  return {};
}

Value Formula::evaluate(Iteration &iteration, Value scalar, IRMapping &known) {
  if (known.contains(scalar) || isa<ShapedType>(scalar.getType()))
    return known.lookupOrDefault(scalar);
  Operation *op = scalar.getDefiningOp();
  if (std::optional<Element> source = iteration.getSource(scalar)) {
    known.map(scalar, evaluate(*source));
  } else if (auto loop = dyn_cast<linalg::IndexOp>(op)) {
    known.map(scalar, evaluate(iteration.indices[loop.getDim()]));
  } else {
    isComplete &=
        op->getNumRegions() == 0 &&
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>) &&
        llvm::none_of(op->getOperands(), [&](Value operand) {
          return isa<ShapedType>(operand.getType()) &&
                 operand.getParentBlock() == op->getBlock();
        });
    for (Value operand : op->getOperands())
      evaluate(iteration, operand, known);
    inner.clone(*op, known);
  }
  return known.lookup(scalar);
}

Value Formula::evaluate(const Element &element) {
  // A constant may be in the body of an op that is about to go.
  if (!isa<ShapedType>(element.value.getType())) {
    auto constant = element.value.getDefiningOp<arith::ConstantOp>();
    return constant ? inner.clone(*constant)->getResult(0) : element.value;
  }
  Element plain{element.value, {}};
  for (AffineExpr index : element.indices)
    plain.indices.push_back(loops.simplify(index));
  std::pair key(plain.value, AffineMap::get(loops.sizes.size(), kRowSymbols,
                                            plain.indices, inner.getContext()));
  // The symbols stand for the split of the rows that brought them in.
  bool hasSymbols = llvm::any_of(plain.indices, hasRowSymbol);
  llvm::SaveAndRestore scope(sequenceLength,
                             hasSymbols ? sequenceLength : Value());
  if (hasSymbols && !sequenceLength)
    sequenceLength = findSequenceLength(plain);
  if (Value found = evaluated.lookup(key); found && !hasSymbols)
    return found;

  bool inlines = --stepsLeft >= 0;
  Value value;
  IRMapping known;
  std::optional<Element> source = lookThroughView(plain);
  std::optional<Iteration> iteration = getIteration(plain);
  if (inlines && source)
    value = evaluate(*source);
  else if (inlines && iteration)
    value = evaluate(*iteration, iteration->getYielded(), known);
  else
    value = tensor::ExtractOp::create(
        inner, plain.value,
        llvm::map_to_vector(plain.indices,
                            [&](AffineExpr index) { return evaluate(index); }));
  return evaluated[key] = value;
}

bool Formula::isConstantWithin(unsigned loop, int64_t size) const {
  AffineExpr position = getAffineDimExpr(loop, inner.getContext());
  AffineExpr first =
      getBlock(position, size) * (ShapedType::isStatic(size) ? size : 0);
  return llvm::all_of(indices, [&](AffineExpr index) {
    return loops.getOffset(index.replace(position, first), index) == 0;
  });
}

Value Formula::tabulate(ImplicitLocOpBuilder &builder, ArrayRef<Axis> axes,
                        ArrayRef<OpFoldResult> ranges) {
  SmallVector<OpFoldResult> sizes;
  for (auto [loop, block] : axes)
    sizes.push_back(ShapedType::isDynamic(block)
                        ? builder.getIndexAttr(1)
                        : affine::makeComposedFoldedAffineApply(
                              builder, builder.getLoc(),
                              builder.getAffineDimExpr(loop).ceilDiv(block),
                              ranges));
  Value empty = tensor::EmptyOp::create(builder, sizes, result.getType());
  auto body = [&](OpBuilder &nested, Location loc, ValueRange) {
    IRMapping mapping;
    for (Value loop : code.getArguments())
      mapping.map(loop, arith::ConstantIndexOp::create(nested, loc, 0));
    for (auto [position, axis] : llvm::enumerate(axes))
      if (ShapedType::isStatic(axis.block))
        mapping.map(
            code.getArgument(axis.loop),
            affine::AffineApplyOp::create(
                nested, loc,
                AffineMap::get(1, 0, nested.getAffineDimExpr(0) * axis.block),
                ValueRange(linalg::IndexOp::create(nested, loc, position)
                               ->getResults())));
    for (Operation &op : code)
      nested.clone(op, mapping);
    linalg::YieldOp::create(nested, loc, mapping.lookupOrDefault(result));
  };
  return linalg::GenericOp::create(
             builder, empty.getType(), ValueRange(), empty,
             builder.getMultiDimIdentityMap(axes.size()),
             SmallVector<utils::IteratorType>(axes.size(),
                                              utils::IteratorType::parallel),
             body)
      .getResult(0);
}

} // namespace mlir::fp8gemm
