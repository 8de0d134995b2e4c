// Recognises the quantisation of activations, in blocks of 1x128:
//
//     scale = max(the block's largest magnitude, a floor) / the largest FP8
//     data  = x * (1 / scale)

#include "Matrix.h"
#include "Raise.h"
#include "Trial.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// A scalar in the program, traced back through copies and extensions: to the
/// op in some body that computes it, or else to an element.
struct Term {
  Term(Iteration start, Value scalar);

  template <typename... OpTs>
  bool is() const {
    return op && isa<OpTs...>(op);
  }
  Term operator[](unsigned operand) const {
    return {iteration, op->getOperand(operand)};
  }
  std::optional<float> getConstant() const;

  Iteration iteration;
  Operation *op = nullptr;
  /// The last tensor on the way. Unset if the scalar never left its body.
  Element element;
  /// A `tensor.extract` was on the way. Unlike an indexing map, it does not tie
  /// the tensor's sizes to the loops.
  bool isLookedUp = false;
};

class QuantizeRaiser {
public:
  QuantizeRaiser(linalg::LinalgOp op, bool ignoreRounding, std::string &reason)
      : op(op), ignoreRounding(ignoreRounding), reason(reason),
        row(getAffineDimExpr(0, op.getContext())),
        column(getAffineDimExpr(1, op.getContext())) {}
  /// `inBlocks`: its result has a dimension that counts the blocks of a row.
  LogicalResult match(bool inBlocks);
  LogicalResult rewrite();

private:
  bool matchScale(const Term &scale);
  bool matchAmax(const Element &amax);
  /// Static sizes are compared in the end.
  bool hasSameRows(const Term &term) const {
    return !term.isLookedUp || ShapedType::isStatic(loops.sizes.front());
  }
  LogicalResult fail(const Twine &why) {
    reason = why.str();
    return failure();
  }

  linalg::LinalgOp op;
  bool ignoreRounding;
  std::string &reason;
  AffineExpr row, column;
  /// Which block of its row a column is in, and where within that.
  AffineExpr block, within;
  Loops loops;
  float largest = 0, minAmax = 0;
  bool roundsOtherwise = false;
  Matrix x, data, scales;
};
} // namespace

Term::Term(Iteration start, Value scalar) : iteration(std::move(start)) {
  while (true) {
    std::optional<Element> source = iteration.getSource(scalar);
    if (!source) {
      op = scalar.getDefiningOp();
      if (!isa<arith::ExtFOp>(op))
        return;
      scalar = std::exchange(op, nullptr)->getOperand(0);
      continue;
    }
    element = *source;
    isLookedUp |= isa_and_present<tensor::ExtractOp>(scalar.getDefiningOp());
    while (!element.value.getDefiningOp<tensor::ExtractSliceOp>() &&
           (source = lookThroughView(element)))
      element = *source;
    std::optional<Iteration> producer = getIteration(element);
    if (!producer)
      return;
    iteration = *producer;
    scalar = iteration.getYielded();
  }
}

std::optional<float> Term::getConstant() const {
  APFloat value(0.0F);
  if (op || !matchPattern(element.value, m_ConstantFloat(&value)) ||
      APFloat::getSizeInBits(value.getSemantics()) > 32)
    return std::nullopt;
  return value.convertToFloat();
}

static bool isF32(const Term &term) {
  return term.op->getResult(0).getType().isF32();
}

/// Splits a commutative op into a constant and the rest.
static std::optional<std::pair<Term, float>> splitConstant(const Term &term) {
  for (unsigned side : {0, 1})
    if (std::optional<float> constant = term[side].getConstant())
      return std::pair(term[1 - side], *constant);
  return std::nullopt;
}

bool QuantizeRaiser::matchAmax(const Element &amax) {
  auto reduction = amax.value.getDefiningOp<linalg::LinalgOp>();
  if (!reduction || reduction.getNumReductionLoops() != 1 ||
      reduction->getNumResults() != 1)
    return false;
  OpOperand *start = reduction.getDpsInitOperand(0);
  AffineMap output = reduction.getMatchingIndexingMap(start);
  SmallVector<unsigned> reduced;
  reduction.getReductionDims(reduced);
  if (!output.isProjectedPermutation() ||
      output.getNumResults() != reduction.getNumParallelLoops() ||
      output.isFunctionOfDim(reduced.front()) ||
      reduction.getStaticLoopRanges()[reduced.front()] != kOutputScaleWidth)
    return false;

  // Within a block, the reduction's own loop may stand in for the column.
  Iteration iteration{reduction, {}};
  iteration.indices.assign(reduction.getNumLoops(), within);
  for (auto [position, index] : llvm::enumerate(amax.indices))
    iteration.indices[output.getDimPosition(position)] = index;
  Value soFar = reduction.getRegionOutputArgs().front();
  Operation *step = iteration.getYielded().getDefiningOp();
  if (!isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(step) ||
      !llvm::is_contained(step->getOperands(), soFar) || !soFar.hasOneUse() ||
      !matchMatrix(amax, loops, row, block))
    return false;
  std::optional<float> initial = Term(iteration, soFar).getConstant();
  Term magnitude(iteration, step->getOperand(step->getOperand(0) == soFar));
  if (!initial || std::isnan(*initial) || !magnitude.is<math::AbsFOp>() ||
      !hasSameRows(magnitude) || !hasSameRows(magnitude[0]))
    return false;
  minAmax = std::max(minAmax, *initial);

  return matchMatrix(magnitude[0].element, loops, row, column) == x;
}

bool QuantizeRaiser::matchScale(const Term &scale) {
  std::optional<Matrix> matrix = matchMatrix(scale.element, loops, row, block);
  if (!matrix || matrix->transposed || !scale.op || !isF32(scale))
    return false;
  scales = *matrix;

  std::optional<Term> amax;
  if (scale.is<arith::DivFOp>() && scale[1].getConstant() == largest)
    amax = scale[0];
  if (scale.is<arith::MulFOp>()) {
    auto product = splitConstant(scale);
    if (product && product->second == 1 / largest)
      amax = product->first;
    roundsOtherwise = true;
  }
  if (amax && amax->is<arith::MaximumFOp, arith::MaxNumFOp>())
    if (auto floored = splitConstant(*amax))
      std::tie(amax, minAmax) = *floored;
  return amax && !amax->op && hasSameRows(*amax) && matchAmax(amax->element);
}

/// Without the bounds that only keep a value within what FP8 can hold.
static Term skipClamps(Term term, float largest) {
  while (term.is<arith::MinimumFOp, arith::MinNumFOp, arith::MaximumFOp,
                 arith::MaxNumFOp>()) {
    auto bounded = splitConstant(term);
    bool isUpper = term.is<arith::MinimumFOp, arith::MinNumFOp>();
    if (!bounded || bounded->second != (isUpper ? largest : -largest))
      break;
    term = bounded->first;
  }
  return term;
}

LogicalResult QuantizeRaiser::match(bool inBlocks) {
  Element element{op->getResult(0), {}};
  ArrayRef<int64_t> shape = element.getShape();
  data = {element.value,
          static_cast<int64_t>(shape.size()) - (inBlocks ? 2 : 1)};
  auto rows = data.split > 0 ? delinearize(row, shape.take_front(data.split))
                             : std::nullopt;
  if (!rows || data.getShape()[1] <= 0 ||
      data.getShape()[1] % kOutputScaleWidth != 0)
    return fail("its result is not a matrix with a static number of blocks of "
                "128 in a row");
  loops.sizes = data.getShape();
  block = loops.simplify(column.floorDiv(kOutputScaleWidth));
  within = column - block * kOutputScaleWidth;
  element.indices = *rows;
  if (inBlocks)
    element.indices.append({block, within});
  else
    element.indices.push_back(column);
  largest =
      APFloat::getLargest(cast<FloatType>(getElementTypeOrSelf(data.tensor))
                              .getFloatSemantics())
          .convertToFloat();

  Iteration iteration = *getIteration(element);
  Term scaled = skipClamps(Term(iteration, iteration.getYielded())[0], largest);
  auto matchOperands = [&](const Term &value, const Term &scale) {
    std::optional<Matrix> matrix =
        matchMatrix(value.element, loops, row, column);
    x = matrix.value_or(Matrix());
    return matrix && hasSameRows(value) && isF32(scaled) && matchScale(scale);
  };
  bool matches = false;
  if (scaled.is<arith::DivFOp>()) {
    matches = matchOperands(scaled[0], scaled[1]);
    roundsOtherwise = true;
  }
  for (unsigned side = 0; side < 2 && scaled.is<arith::MulFOp>(); ++side) {
    Term inverse = scaled[side];
    if (inverse.is<arith::DivFOp>() && isF32(inverse) &&
        inverse[0].getConstant() == 1)
      matches = matches || matchOperands(scaled[1 - side], inverse[1]);
  }
  if (!matches)
    return fail(
        "it is not x scaled by the largest magnitude in its 1x128 block");
  if (roundsOtherwise && !ignoreRounding)
    return fail("it rounds otherwise than x * (1 / (amax / largest)); "
                "ignore-rounding allows that");
  return success();
}

/// Replaces the result of a pointwise op by a matrix of the same elements.
static void replace(const Matrix &old, Value matrix) {
  auto op = old.tensor.getDefiningOp<linalg::LinalgOp>();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  op->replaceAllUsesWith(ValueRange(
      unmerge(builder, matrix, {op.getDpsInits().front(), old.split})));
}

LogicalResult QuantizeRaiser::rewrite() {
  SmallVector<int64_t, 2> blocks{loops.sizes[0],
                                 loops.sizes[1] / kOutputScaleWidth};
  if (scales.getShape() != blocks)
    return fail("its scales are not one for each block");
  // Both results are needed from here on.
  ImplicitLocOpBuilder builder(op.getLoc(), scales.tensor.getDefiningOp());
  Value input = materialize(builder, x);
  if (cast<ShapedType>(input.getType()).getShape() != ArrayRef(loops.sizes))
    return fail("it quantises only a part of its operand");
  OpFoldResult rows = tensor::getMixedSize(builder, op.getLoc(), input, 0);
  auto getEmpty = [&](int64_t columns, Value like) -> Value {
    return tensor::EmptyOp::create(
        builder, ArrayRef<OpFoldResult>{rows, builder.getIndexAttr(columns)},
        getElementTypeOrSelf(like));
  };
  SmallVector<Value> operands{input, getEmpty(loops.sizes[1], data.tensor),
                              getEmpty(blocks[1], scales.tensor)};
  QuantizeOp::Properties properties;
  properties.operandSegmentSizes = {1, 0, 0, 1, 1};
  properties.setScaling(
      ScalingAttr::get(op.getContext(), 1, kOutputScaleWidth));
  properties.setMinAmax(builder.getF32FloatAttr(minAmax));
  auto quantize =
      QuantizeOp::create(builder, ValueRange(operands).drop_front().getTypes(),
                         operands, properties);
  if (std::optional<std::string> error = getVerifierError(quantize)) {
    quantize.erase();
    return fail(*error);
  }
  replace(data, quantize.getResult(0));
  replace(scales, quantize.getResult(1));
  return success();
}

LogicalResult mlir::fp8gemm::raiseQuantize(linalg::LinalgOp op,
                                           bool ignoreRounding,
                                           std::string &reason) {
  if (!isPointwise(op) || !isFp8(getElementTypeOrSelf(op->getResult(0))))
    return failure();
  auto rounding =
      Iteration{op, {}}.getYielded().getDefiningOp<arith::TruncFOp>();
  if (!rounding || rounding->getParentOp() != op || rounding.getRoundingmode())
    return failure();
  auto raise = [&](bool inBlocks, std::string &why) {
    QuantizeRaiser raiser(op, ignoreRounding, why);
    return succeeded(raiser.match(inBlocks)) && succeeded(raiser.rewrite());
  };
  // [B,S,128] may be B rows of S blocks, or B * S rows of one.
  ArrayRef<int64_t> shape = op.getShape(op.getDpsInitOperand(0));
  if (shape.size() <= 2 || shape.back() != kOutputScaleWidth ||
      ShapedType::isDynamic(shape.drop_back().back()))
    return success(raise(false, reason));
  std::string second;
  return success(raise(true, reason) || raise(false, second));
}
