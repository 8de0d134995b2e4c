// Recognises the mask by which a ragged dot gives each group its rows:
//
//     ends = the running sum of sizes
//     starts = ends - sizes, or else ends shifted by one
//     mask = starts[group] <= row && row < ends[group]

#include "RaggedGroups.h"

#include "Indices.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Whether the term is element `index` of a vector.
static bool isAt(const Term &term, const fp8gemm::Loops &loops,
                 AffineExpr index) {
  return !term.op && term.element.indices.size() == 1 &&
         loops.getOffset(term.element.indices.front(), index) == 0;
}

/// The vector whose elements up to `group` the term sums, or null. StableHLO's
/// running sum is over a window that slides in from a padding of zeros.
static Value matchRunningSum(const Term &term, fp8gemm::Loops loops,
                             AffineDimExpr group) {
  AffineExpr position =
      getAffineDimExpr(loops.sizes.size(), group.getContext());
  size_t outer = loops.sizes.size();
  std::optional<Iteration> step;
  if (isAt(term, loops, group))
    step = getStep(term.element, [&](int64_t size) {
      loops.sizes.push_back(size);
      return position;
    });
  if (!step || loops.sizes.size() != outer + 1)
    return {};
  Value sum = step->op.getRegionOutputArgs().front();
  auto add = step->getYielded().getDefiningOp<arith::AddIOp>();
  if (!add || !sum.hasOneUse() || *sum.user_begin() != add ||
      !isZeros(step->op.getDpsInits().front()))
    return {};
  Term summand(*step, add.getOperand(add.getLhs() == sum ? 1 : 0));
  if (!isAt(summand, loops, group + position))
    return {};
  auto pad = summand.element.value.getDefiningOp<tensor::PadOp>();
  int64_t groups = loops.sizes[group.getPosition()];
  if (!pad || !pad.getConstantPaddingValue() ||
      !isZeros(pad.getConstantPaddingValue()) ||
      pad.getStaticLow().front() != groups - 1 ||
      loops.sizes.back() != groups ||
      pad.getSourceType().getDimSize(0) != groups)
    return {};
  return pad.getSource();
}

/// The part of a vector that a slice takes or fills, as its start and size.
static std::pair<int64_t, int64_t> getSpan(OffsetSizeAndStrideOpInterface op) {
  if (!op.hasUnitStride() || op.getStaticOffsets().size() != 1)
    return {-1, -1};
  return {op.getStaticOffsets().front(), op.getStaticSizes().front()};
}

/// Whether `starts` is a zero, followed by all of `ends` but the last.
static bool isShifted(Value starts, Value ends, int64_t groups) {
  Value first, others;
  if (auto concat = starts.getDefiningOp<tensor::ConcatOp>();
      concat && concat.getInputs().size() == 2) {
    first = concat.getInputs().front();
    others = concat.getInputs().back();
  } else if (auto outer = starts.getDefiningOp<tensor::InsertSliceOp>()) {
    auto inner = outer.getDest().getDefiningOp<tensor::InsertSliceOp>();
    if (!inner || getSpan(inner) != std::pair<int64_t, int64_t>(0, 1) ||
        getSpan(outer).first != 1)
      return false;
    first = inner.getSource();
    others = outer.getSource();
  }
  auto slice =
      others ? others.getDefiningOp<tensor::ExtractSliceOp>() : nullptr;
  return slice && slice.getSource() == ends &&
         getSpan(slice) == std::pair<int64_t, int64_t>(0, groups - 1) &&
         cast<ShapedType>(starts.getType()).getDimSize(0) == groups &&
         isZeros(first);
}

/// Whether the term is the row at which `group` starts.
static bool isStart(const Term &term, Value ends, Value sizes,
                    const fp8gemm::Loops &loops, AffineDimExpr group) {
  if (term.is<arith::SubIOp>())
    return matchRunningSum(term[0], loops, group) == sizes &&
           isAt(term[1], loops, group) && term[1].element.value == sizes;
  return isAt(term, loops, group) &&
         isShifted(term.element.value, ends, loops.sizes[group.getPosition()]);
}

/// The sides of a comparison, as in `less < greater` or `less <= greater`.
static std::optional<std::pair<Term, Term>>
matchOrder(const Term &term, arith::CmpIPredicate ascending,
           arith::CmpIPredicate descending) {
  if (!term.is<arith::CmpIOp>())
    return std::nullopt;
  arith::CmpIPredicate predicate = cast<arith::CmpIOp>(term.op).getPredicate();
  if (predicate != ascending && predicate != descending)
    return std::nullopt;
  unsigned less = predicate == ascending ? 0 : 1;
  return std::pair(term[less], term[1 - less]);
}

Value mlir::fp8gemm::matchGroupSizes(const Factor &mask, const Loops &loops,
                                     AffineExpr row, AffineDimExpr group) {
  using Predicate = arith::CmpIPredicate;
  auto isRow = [&](const Term &term) {
    AffineExpr index = readIndex(term);
    return index && loops.getOffset(index, row) == 0;
  };
  Term both(*mask.body, mask.value);
  for (unsigned side = 0; side < 2 && both.is<arith::AndIOp>(); ++side) {
    auto from = matchOrder(both[side], Predicate::sle, Predicate::sge);
    auto to = matchOrder(both[1 - side], Predicate::slt, Predicate::sgt);
    if (!from || !to || !isRow(from->second) || !isRow(to->first))
      continue;
    Value sizes = matchRunningSum(to->second, loops, group);
    if (sizes && getElementTypeOrSelf(sizes).isInteger(32) &&
        isStart(from->first, to->second.element.value, sizes, loops, group))
      return sizes;
  }
  return {};
}

Value mlir::fp8gemm::buildGroupEnds(ImplicitLocOpBuilder &builder,
                                    Value sizes) {
  auto type = cast<RankedTensorType>(sizes.getType());
  Value zero = arith::ConstantOp::create(builder, builder.getI32IntegerAttr(0));
  Value empty =
      tensor::EmptyOp::create(builder, type.getShape(), type.getElementType());
  Value zeros = linalg::FillOp::create(builder, zero, empty).getResult(0);
  auto along = [&](unsigned loop) {
    return AffineMap::get(2, 0, builder.getAffineDimExpr(loop));
  };
  auto body = [&](OpBuilder &inner, Location loc, ValueRange values) {
    Value group = linalg::IndexOp::create(inner, loc, 0);
    Value other = linalg::IndexOp::create(inner, loc, 1);
    Value counts = arith::CmpIOp::create(inner, loc, arith::CmpIPredicate::ule,
                                         other, group);
    Value size = arith::SelectOp::create(inner, loc, counts, values[0], zero);
    Value sum = arith::AddIOp::create(inner, loc, values[1], size);
    linalg::YieldOp::create(inner, loc, sum);
  };
  return linalg::GenericOp::create(builder, type, sizes, zeros,
                                   ArrayRef{along(1), along(0)},
                                   ArrayRef{utils::IteratorType::parallel,
                                            utils::IteratorType::reduction},
                                   body)
      .getResult(0);
}
