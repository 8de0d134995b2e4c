// Recognises quantisation by the largest magnitude in each block:
//
//     scale = max(amax, a floor) / the largest FP8, perhaps up to a power of 2
//     data  = x * (1 / scale)

#include "Matrix.h"
#include "Raise.h"
#include "ScaleForm.h"
#include "Trial.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// One or more maxima in a row, of the magnitudes of a tensor's elements.
struct Amax {
  Element x;
  /// Of all their reduction loops.
  SmallVector<int64_t> ranges;
  double floor = 0;
};

/// A tensor that holds the scales, or their reciprocals.
struct ScaleTensor {
  Matrix matrix;
  bool isReciprocal;
};

class QuantizeRaiser {
public:
  /// `data` is the FP8 result, and `block` the height and width of a block.
  QuantizeRaiser(const Matrix &data, std::pair<int64_t, int64_t> block);

  /// Whether `data` is x scaled by `amaxes`, which is of a maximum.
  bool match(Value amaxes, ArrayRef<int64_t> ranges);
  LogicalResult rewrite(bool ignoreRounding, std::string &reason);

private:
  bool matchBlock(const Element &element, ArrayRef<int64_t> ranges);
  std::optional<ScaleForm> read(const Term &term);
  std::optional<ScaleTensor> matchScales(Value tensor, bool ignoreRounding);
  bool findScales(bool ignoreRounding);
  /// Static sizes are compared in the end.
  bool hasSameRows(const Element &element) const {
    return !element.isLookedUp || ShapedType::isStatic(loops.sizes.front());
  }
  std::optional<Matrix> matchData(const Element &element) const {
    if (!hasSameRows(element))
      return std::nullopt;
    return matchMatrix(element, loops, position, loops.sizes.back());
  }

  Matrix data;
  std::pair<int64_t, int64_t> block;
  fp8gemm::Loops loops;
  /// An element's row and column, and those of its block.
  SmallVector<AffineExpr, 2> position, blockPosition;
  /// The shape of the scales.
  SmallVector<int64_t, 3> blocks;
  double largest;
  Matrix x;
  Element amax;
  double floor = 0;
  ScaleForm form;
  SmallVector<ScaleTensor> scales;
};
} // namespace

/// `getIndex` is as for `getStep`.
static std::optional<Amax>
matchAmax(Element element, function_ref<AffineExpr(int64_t)> getIndex) {
  Amax amax;
  auto record = [&](int64_t range) {
    return getIndex(amax.ranges.emplace_back(range));
  };
  while (std::optional<Iteration> step = getStep(element, record)) {
    Value soFar = step->op.getRegionOutputArgs().front();
    Operation *maximum = step->getYielded().getDefiningOp();
    if (!isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(maximum) ||
        !soFar.hasOneUse() || *soFar.user_begin() != maximum)
      return std::nullopt;
    std::optional<double> initial = Term(*step, soFar).getConstant();
    if (!initial || std::isnan(*initial))
      return std::nullopt;
    amax.floor = std::max(amax.floor, *initial);
    Term next(*step, maximum->getOperand(maximum->getOperand(0) == soFar));
    if (next.is<math::AbsFOp>() && next[0].element.value) {
      amax.x = next[0].element;
      return amax;
    }
    if (next.op)
      break;
    element = next.element;
  }
  return std::nullopt;
}

/// What is rounded to FP8 to give `element`.
static Term getUnrounded(const Element &element) {
  Iteration iteration = *getIteration(element);
  return Term(iteration, iteration.getYielded())[0];
}

/// The results of the reductions that the term is computed from, nearest first.
static SmallVector<Element> findReductions(const Term &root) {
  constexpr size_t kMaxTerms = 64;
  SmallVector<Element> found;
  SmallVector<Term, 0> terms{root};
  for (size_t next = 0; next < std::min(terms.size(), kMaxTerms); ++next) {
    Term term = terms[next];
    if (!term.op && term.element.value.getDefiningOp<linalg::LinalgOp>())
      found.push_back(term.element);
    for (unsigned operand = 0; term.op && operand < term.op->getNumOperands();
         ++operand)
      if (isa<FloatType>(term.op->getOperand(operand).getType()))
        terms.push_back(term[operand]);
  }
  return found;
}

QuantizeRaiser::QuantizeRaiser(const Matrix &data,
                               std::pair<int64_t, int64_t> block)
    : data(data), block(block),
      largest(
          APFloat::getLargest(cast<FloatType>(getElementTypeOrSelf(data.tensor))
                                  .getFloatSemantics())
              .convertToDouble()) {
  llvm::append_range(loops.sizes, data.getShape());
  for (auto [loop, side] :
       llvm::enumerate(ArrayRef{block.first, block.second})) {
    position.push_back(getAffineDimExpr(loop, data.tensor.getContext()));
    blockPosition.push_back(loops.simplify(getBlock(position.back(), side)));
    int64_t size = loops.sizes[loop];
    if (ShapedType::isDynamic(side))
      blocks.push_back(1);
    else
      blocks.push_back(ShapedType::isStatic(size) ? size / side : size);
  }
}

/// Whether `element` is the largest magnitude in the block. It is if it is the
/// same throughout the block, reduces as many elements as the block has, and
/// each of those is among them. For that last, the reduction loops are tried as
/// the digits of the position within the block, in each order.
bool QuantizeRaiser::matchBlock(const Element &element,
                                ArrayRef<int64_t> ranges) {
  constexpr size_t kMaxLoops = 4;
  if (ranges.size() > kMaxLoops || !hasSameRows(element) ||
      !matchMatrix(element, loops, blockPosition, blocks.back()))
    return false;
  SmallVector<int64_t, 2> sides{block.first, block.second};
  SmallVector<AffineExpr, 2> within = position;
  for (auto [side, index, size] : llvm::zip_equal(sides, within, loops.sizes)) {
    if (ShapedType::isDynamic(side))
      side = size;
    else if (ShapedType::isStatic(size) && size % side != 0)
      return false;
    else
      index = index % side;
  }
  auto order = llvm::to_vector(llvm::seq(ranges.size()));
  do {
    auto sizes =
        llvm::map_to_vector(order, [&](size_t loop) { return ranges[loop]; });
    for (size_t split : llvm::seq(sizes.size() + 1)) {
      ArrayRef<int64_t> down = ArrayRef(sizes).take_front(split);
      ArrayRef<int64_t> across = ArrayRef(sizes).drop_front(split);
      auto digits = fp8gemm::delinearize(within[0], down);
      auto more = fp8gemm::delinearize(within[1], across);
      if (getMergedSize(down) != sides[0] ||
          getMergedSize(across) != sides[1] || !digits || !more)
        continue;
      digits->append(*more);
      size_t next = 0;
      std::optional<Amax> found = matchAmax(element, [&](int64_t) {
        return (*digits)[(llvm::find(order, next++) - order.begin()) %
                         order.size()];
      });
      std::optional<Matrix> matrix = found && ArrayRef(found->ranges) == ranges
                                         ? matchData(found->x)
                                         : std::nullopt;
      if (!matrix)
        continue;
      x = *matrix;
      amax = element;
      floor = found->floor;
      return true;
    }
  } while (std::next_permutation(order.begin(), order.end()));
  return false;
}

std::optional<ScaleForm> QuantizeRaiser::read(const Term &term) {
  auto readLeaf = [&](const Term &leaf) -> std::optional<ScaleForm> {
    const Element &element = leaf.element;
    if (element.value == x.tensor && matchData(element) == x)
      return ScaleForm{1, /*xPower=*/1};
    if (element.value == amax.value && hasSameRows(element) &&
        llvm::equal(element.indices, amax.indices,
                    [&](AffineExpr left, AffineExpr right) {
                      return loops.getOffset(left, right) == 0;
                    }))
      return ScaleForm{1, 0, /*amaxPower=*/1, floor};
    return std::nullopt;
  };
  return ScaleFormReader{readLeaf, largest}.read(term);
}

bool QuantizeRaiser::match(Value amaxes, ArrayRef<int64_t> ranges) {
  std::optional<Element> element = data.getElement(position);
  if (!element)
    return false;
  Term unrounded = getUnrounded(*element);
  for (const Element &reduction : findReductions(unrounded)) {
    if (reduction.value != amaxes || !matchBlock(reduction, ranges))
      continue;
    form = read(unrounded).value_or(ScaleForm());
    return form.is(largest, 1, -1);
  }
  return false;
}

std::optional<ScaleTensor> QuantizeRaiser::matchScales(Value tensor,
                                                       bool ignoreRounding) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  SmallVector<Matrix> layouts;
  for (bool transposed : {false, true}) {
    for (int64_t step : llvm::seq_inclusive<int64_t>(1, rank + 1)) {
      layouts.emplace_back(tensor, step % (rank + 1));
      if (transposed)
        layouts.back().order = {1, 0};
    }
  }
  if (rank > 0)
    layouts.push_back(Matrix::recut(tensor, blocks.back()));
  for (const Matrix &layout : layouts) {
    std::optional<Element> element = layout.getElement(blockPosition);
    int64_t count =
        getMergedSize(cast<ShapedType>(tensor.getType()).getShape());
    if (!element || layout.getShape() != blocks ||
        count != getMergedSize(blocks))
      continue;
    Iteration iteration = *getIteration(*element);
    std::optional<ScaleForm> held = read({iteration, iteration.getYielded()});
    if (!held || !held->agreesWith(form) || !(held->isExact || ignoreRounding))
      continue;
    if (held->is(1 / largest, 0, 1) || held->is(largest, 0, -1))
      return ScaleTensor{layout, held->amaxPower < 0};
  }
  return std::nullopt;
}

/// Finds the tensors that the op's scales will replace. Returns whether the
/// program has no other use for amax.
bool QuantizeRaiser::findScales(bool ignoreRounding) {
  bool replacesAll = true;
  // Each tensor, and whether a tensor of scales is on the way to it.
  SetVector<std::pair<Value, int>> derived;
  derived.insert({amax.value, false});
  for (size_t next = 0; next < derived.size(); ++next) {
    auto [tensor, isReplaced] = derived[next];
    for (Operation *user : tensor.getUsers()) {
      if (isa<tensor::DimOp>(user) || user == data.tensor.getDefiningOp())
        continue;
      if (!isView(user) && !isPointwise(user)) {
        replacesAll &= isReplaced != 0;
        continue;
      }
      std::optional<ScaleTensor> found;
      if (isPointwise(user) &&
          isOutputType(getElementTypeOrSelf(user->getResult(0))))
        found = matchScales(user->getResult(0), ignoreRounding);
      if (found && llvm::none_of(scales, [&](const ScaleTensor &other) {
            return other.matrix == found->matrix;
          }))
        scales.push_back(*found);
      derived.insert({user->getResult(0), isReplaced || found});
    }
  }
  return replacesAll;
}

/// Replaces the result of a pointwise op by a matrix of the same elements.
static void replace(Matrix old, Value matrix) {
  auto op = old.tensor.getDefiningOp<linalg::LinalgOp>();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  old.tensor = op.getDpsInits().front();
  op->replaceAllUsesWith(ValueRange(unmerge(builder, matrix, old)));
}

static Value convertScales(ImplicitLocOpBuilder &builder, Value scales,
                           const ScaleTensor &wanted) {
  Type type = getElementTypeOrSelf(wanted.matrix.tensor);
  if (type.isF32() && !wanted.isReciprocal)
    return scales;
  Value empty = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), scales), type);
  auto body = [&](OpBuilder &inner, Location loc, ValueRange values) {
    Value scale = values.front();
    if (wanted.isReciprocal)
      scale = arith::DivFOp::create(
          inner, loc,
          arith::ConstantOp::create(inner, loc, inner.getF32FloatAttr(1)),
          scale);
    linalg::YieldOp::create(
        inner, loc, convertScalarToDtype(inner, loc, scale, type, false));
  };
  return linalg::MapOp::create(builder, scales, empty, body)->getResult(0);
}

LogicalResult QuantizeRaiser::rewrite(bool ignoreRounding,
                                      std::string &reason) {
  auto fail = [&](const Twine &why) {
    reason = why.str();
    return failure();
  };
  if (x.getShape() != data.getShape())
    return fail("it quantises only a part of its operand");
  auto minAmax = static_cast<float>(form.floor);
  if ((!form.isExact || minAmax < kMinAmax) && !ignoreRounding)
    return fail("it rounds otherwise than x * (1 / (max(amax, floor) / "
                "largest)); ignore-rounding allows that");
  // A logarithm may round to the power below the kernel's, so the two must not
  // be mixed.
  if (!findScales(ignoreRounding) && form.isPowerOfTwo)
    return fail("its scales are powers of two, and something else is made of "
                "the largest magnitudes too");

  // The scales are needed from here on.
  ImplicitLocOpBuilder builder(data.tensor.getLoc(),
                               amax.value.getDefiningOp());
  Matrix stored = x;
  llvm::sort(stored.order);
  Value input = materialize(builder, stored);
  OpFoldResult rows = tensor::getMixedSize(builder, builder.getLoc(), input,
                                           x.isTransposed() ? 1 : 0);
  OpFoldResult blockRows = builder.getIndexAttr(blocks[0]);
  if (ShapedType::isDynamic(blocks[0]))
    blockRows = affine::makeComposedFoldedAffineApply(
        builder, builder.getLoc(), position[0].ceilDiv(block.first), rows);
  auto getEmpty = [&](OpFoldResult height, int64_t width, Type type) -> Value {
    return tensor::EmptyOp::create(
        builder, ArrayRef<OpFoldResult>{height, builder.getIndexAttr(width)},
        type);
  };
  SmallVector<Value> operands{
      input, getEmpty(rows, loops.sizes[1], getElementTypeOrSelf(data.tensor)),
      getEmpty(blockRows, blocks[1], builder.getF32Type())};
  QuantizeOp::Properties properties;
  properties.operandSegmentSizes = {1, 0, 0, 1, 1};
  properties.setScaling(
      ScalingAttr::get(builder.getContext(), block.first, block.second));
  properties.setMinAmax(builder.getF32FloatAttr(std::max(minAmax, kMinAmax)));
  auto quantize =
      QuantizeOp::create(builder, ValueRange(operands).drop_front().getTypes(),
                         operands, properties);
  quantize.setPowerOfTwo(form.isPowerOfTwo);
  quantize.setTranspose(x.isTransposed());
  if (std::optional<std::string> error = getVerifierError(quantize)) {
    quantize.erase();
    return fail(*error);
  }
  replace(data, quantize.getResult(0));
  for (const ScaleTensor &old : scales)
    replace(old.matrix, convertScales(builder, quantize.getResult(1), old));
  return success();
}

/// The ways to see the FP8 result as a matrix. One with the columns that x has
/// comes first, since a matmul will want the same.
static SmallVector<Matrix> getLayouts(Value data, ArrayRef<int64_t> xShape) {
  ArrayRef<int64_t> shape = cast<ShapedType>(data.getType()).getShape();
  int64_t columns = xShape.empty() ? 1 : xShape.back();
  SmallVector<Matrix> layouts;
  for (int64_t split : llvm::reverse(llvm::seq<int64_t>(shape.size())))
    layouts.emplace_back(data, split);
  if (columns > 0 && !shape.empty() &&
      columns % std::max<int64_t>(shape.back(), 1) == 0)
    layouts.push_back(Matrix::recut(data, columns));
  auto *likeX = llvm::find_if(layouts, [&](const Matrix &layout) {
    return layout.getShape().back() == columns;
  });
  if (likeX != layouts.end())
    std::rotate(layouts.begin(), likeX, likeX + 1);
  for (int64_t split :
       llvm::seq<int64_t>(1, std::max<int64_t>(shape.size(), 1)))
    layouts.emplace_back(data, split).order = {1, 0};
  llvm::erase_if(layouts, [](const Matrix &layout) {
    return layout.getShape().back() <= 0;
  });
  return layouts;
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

  // A first look, at element 0, finds the maxima and what they are of.
  AffineExpr zero = getAffineConstantExpr(0, op.getContext());
  Element first{op->getResult(0), {}};
  first.indices.assign(first.getShape().size(), zero);
  std::string fallback;
  for (const Element &reduction : findReductions(getUnrounded(first))) {
    std::optional<Amax> amax =
        matchAmax(reduction, [&](int64_t) { return zero; });
    if (!amax)
      continue;
    fallback = "it is not x scaled by the largest magnitude in its 1x128 "
               "block, 128x128 block, row or tensor";
    for (const Matrix &layout : getLayouts(first.value, amax->x.getShape())) {
      for (std::pair<int64_t, int64_t> block : kScaleBlocks) {
        QuantizeRaiser raiser(layout, block);
        if (raiser.match(reduction.value, amax->ranges))
          return raiser.rewrite(ignoreRounding, reason);
      }
    }
  }
  // With no maximum, it is elementwise arithmetic that needs no op of ours.
  reason = fallback;
  return failure();
}
