// A matmul in upstream dialects: a loop over its groups or choices, and in each
// a `linalg.matmul` for each block of K.

#include "ToLinalg.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Support/Packing.h"
#include "fp8gemm/Support/Quantization.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The part of the problem that one group has, or one choice of the token
/// `firstRow`.
struct Segment {
  Int group, firstRow, rows, kBegin, kEnd;
  std::optional<Int> choice = std::nullopt;
};

class MatmulLowering {
public:
  MatmulLowering(TensorEmitter &emitter, MatmulOpInterface op)
      : emitter(emitter), op(op), zero(emitter.index(0)),
        m(emitter.dim(op.getA(), -2)), n(emitter.dim(op.getD(), -1)),
        k(emitter.dim(op.getA(), -1)) {}
  SmallVector<Value> lower();

private:
  Segment readBlock(Int block);
  Segment readGroup(Int group, Int &carry);
  Value readFlat(Value operand, const Segment &segment, Int first, Int depth);
  Value readWeights(const Segment &segment, Int first, Int depth);
  Value multiply(const Segment &segment);
  Value applyEpilogue(const Segment &segment, Value totals,
                      const Position &position);
  SmallVector<Value> compute(const Segment &segment, ValueRange destinations);
  using ChoiceBody =
      function_ref<SmallVector<Value>(const Segment &, ValueRange)>;
  ValueRange forEachLocalChoice(Int token, ValueRange carried, ChoiceBody body);
  Value combineChoices(Int token, Value destination);
  Value clearPadding(Value destination);

  TensorEmitter &emitter;
  MatmulOpInterface op;
  Int zero, m, n, k;
};
} // namespace

/// `position`, after the group if `tensor` has a dimension for that.
static Position in(Value tensor, const Segment &segment, Position position) {
  if (cast<ShapedType>(tensor.getType()).getRank() >
      static_cast<int64_t>(position.size()))
    position.insert(position.begin(), segment.group);
  return position;
}

/// `position`, which starts with a row of the segment, in a tensor that has an
/// entry for each row of the problem.
static Position inRows(Value tensor, const Segment &segment,
                       Position position) {
  position.front() = segment.firstRow + position.front();
  if (!segment.choice)
    return in(tensor, segment, position);
  if (cast<ShapedType>(tensor.getType()).getRank() >
      static_cast<int64_t>(position.size()))
    position.insert(position.begin() + 1, *segment.choice);
  return position;
}

/// The live rows of a block end at the first whose id is not the first row's.
Segment MatmulLowering::readBlock(Int block) {
  Int first = block * kContiguousAlignment;
  Int end = (first + kContiguousAlignment).min(m);
  Int id = emitter.extractIndex(op.getGroups(), first);
  Int isGroup = (id >= 0) & (id < emitter.dim(op.getB(), 0));
  ValueRange liveEnd = emitter.forEach(
      first, end, Value(end.where(isGroup, first)),
      [&](Int row, ValueRange earlier) -> SmallVector<Value> {
        Int differs = emitter.extractIndex(op.getGroups(), row) != id;
        return {emitter.of(earlier[0]).min(row.where(differs, end))};
      });
  return {id.where(isGroup, 0), first, emitter.of(liveEnd[0]) - first, zero, k};
}

/// `carry` is where the group before ended, along M or K.
Segment MatmulLowering::readGroup(Int group, Int &carry) {
  Int entry = emitter.extractIndex(op.getGroups(), group).max(0);
  GroupingAttr grouping = op.getGrouping();
  Int begin = carry;
  switch (grouping.getKind()) {
  case GroupingKind::Masked:
    return {group, zero, entry.min(m), zero, k};
  case GroupingKind::KFlat:
  case GroupingKind::KGrouped:
    carry = (begin + entry / kKGroupAlignment * kKGroupAlignment).min(k);
    return {group, zero, m, begin, carry};
  case GroupingKind::Offsets:
    carry = entry.min(m).max(begin);
    begin = (begin.ceilDiv(grouping.getAlignment()) * grouping.getAlignment())
                .min(carry);
    return {group, begin, carry - begin, zero, k};
  case GroupingKind::Contiguous:
  case GroupingKind::Batched:
    break;
  }
  llvm_unreachable("it has no entry for each group");
}

/// `depth` columns of the group's own matrix, which are numbered as in K.
Value MatmulLowering::readFlat(Value operand, const Segment &segment, Int first,
                               Int depth) {
  Int rows = emitter.dim(operand, 0);
  Int start = rows * segment.kBegin + (first - segment.kBegin);
  return emitter.generate(
      emitter.empty({rows, depth}, getElementTypeOrSelf(operand)), {},
      [&](const Position &at, ValueRange) {
        Int element = start + at[0] * (segment.kEnd - segment.kBegin) + at[1];
        return emitter.extract(operand, {element / k, element % k});
      });
}

/// `depth` columns of B from `first` on. Packed weights become f32.
Value MatmulLowering::readWeights(const Segment &segment, Int first,
                                  Int depth) {
  Value b = op.getB();
  if (isFlat(op))
    return readFlat(b, segment, first, depth);
  Position shape{emitter.dim(b, -2), depth};
  if (!op.getPacking())
    return emitter.slice(b, in(b, segment, {zero, first}), shape);
  auto unpack = [&](const Position &at, ValueRange) {
    Int column = first + at[1];
    Value word =
        emitter.extract(b, in(b, segment, {at[0], packed::locateWord(column)}));
    Value exponents;
    if (op.getPacking().foldsScales())
      exponents = emitter.extract(
          op.getBScales(),
          getBlock(emitter, in(b, segment, {at[0], column}), op.getBScaling()));
    return packed::unpackWeight(emitter, emitter.of(word), exponents,
                                column.toI32());
  };
  return emitter.generate(emitter.empty(shape, emitter.getF32Type()), {},
                          unpack);
}

Value MatmulLowering::multiply(const Segment &segment) {
  Int columns = emitter.dim(op.getB(), -2);
  auto getZeros = [&] {
    return emitter.fill(
        emitter.empty({segment.rows, columns}, emitter.getF32Type()), 0);
  };
  auto getScale = [&](Value scales, ScalingAttr scaling,
                      const Position &position) {
    return quantization::widenScale(
        emitter, emitter.extract(scales, getBlock(emitter, position, scaling)));
  };
  bool foldsScales = op.getPacking() && op.getPacking().foldsScales();
  int64_t block = getPromotionDepth(op.getAScaling(), op.getBScaling());
  int64_t staticK = getProblemExtents(op).k.getSize();
  bool hasWholeBlocks = ShapedType::isStatic(staticK) && staticK % block == 0;

  auto addBlock = [&](Int first, ValueRange totals) -> SmallVector<Value> {
    Int depth = hasWholeBlocks ? emitter.index(block)
                               : (segment.kEnd - first).min(block);
    Value a = isFlat(op)
                  ? readFlat(op.getA(), segment, first, depth)
                  : emitter.slice(op.getA(),
                                  inRows(op.getA(), segment, {zero, first}),
                                  {segment.rows, depth});
    Value b = readWeights(segment, first, depth);
    Value zeros = getZeros();
    Value sums = linalg::MatmulTransposeBOp::create(
                     emitter, emitter.getLoc(), zeros.getType(), {a, b}, zeros)
                     .getResult(0);
    return {emitter.generate(
        totals[0], sums, [&](const Position &at, ValueRange values) {
          Value scale =
              getScale(op.getAScales(), op.getAScaling(),
                       inRows(op.getAScales(), segment, {at[0], first}));
          if (!foldsScales)
            scale = arith::MulFOp::create(
                emitter, scale,
                getScale(op.getBScales(), op.getBScaling(),
                         in(op.getBScales(), segment, {at[1], first})));
          return math::FmaOp::create(emitter, values[0], scale, values[1]);
        })};
  };
  Value step = emitter.index(block);
  Value totals =
      emitter.loop(segment.kBegin, segment.kEnd, step, getZeros(), addBlock)
          .front();
  if (!foldsScales)
    return totals;
  return emitter.generate(
      totals, {}, [&](const Position &at, ValueRange total) {
        Value word = emitter.extract(
            op.getBScales(), in(op.getBScales(), segment, {at[1], zero}));
        return arith::MulFOp::create(emitter, total[0],
                                     packed::getRowScale(emitter, word));
      });
}

/// `position` is within the segment.
Value MatmulLowering::applyEpilogue(const Segment &segment, Value totals,
                                    const Position &position) {
  SmallVector<Value> arguments{emitter.extract(totals, position)};
  if (op.getEpilogue().empty())
    return arguments.front();
  Int column = position[1];
  if (op.getGated())
    arguments.push_back(emitter.extract(totals, {position[0], column + n}));
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    InputKind kind = op.getInputKind(index);
    Position at;
    bool byRow = kind == InputKind::Row || kind == InputKind::Element;
    if (byRow)
      at.push_back(position[0]);
    if (kind == InputKind::Column || kind == InputKind::Element)
      at.push_back(column);
    arguments.push_back(
        emitter.extract(input, (byRow ? inRows : in)(input, segment, at)));
  }
  Block &block = op.getEpilogue().front();
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &step : block.without_terminator())
    emitter.clone(step, mapping);
  return mapping.lookup(block.getTerminator()->getOperand(0));
}

SmallVector<Value> MatmulLowering::compute(const Segment &segment,
                                           ValueRange destinations) {
  Value totals = multiply(segment);
  auto getValue = [&](const Position &position) {
    return applyEpilogue(segment, totals, position);
  };
  Position origin = inRows(op.getD(), segment, {zero, zero});
  SmallVector<Value> parts;
  for (Value destination : destinations)
    parts.push_back(emitter.slice(
        destination, origin, {segment.rows, emitter.dim(destination, -1)}));

  if (op.getDScales()) {
    parts = quantize(emitter, getValue, parts[0], parts[1],
                     {ScalingAttr::get(op.getContext(), 1, kOutputScaleWidth),
                      op.getPowerOfTwo(), op.getMinAmax().convertToFloat()});
  } else {
    parts[0] =
        emitter.generate(parts[0], {}, [&](const Position &at, ValueRange old) {
          Value value = getValue(at);
          if (op.getAccumulate())
            value =
                arith::AddFOp::create(emitter, value, emitter.toF32(old[0]));
          return emitter.convert(value, old[0].getType());
        });
  }
  for (auto [part, destination] : llvm::zip_equal(parts, destinations))
    part = emitter.insertSlice(part, destination, origin);
  return parts;
}

ValueRange MatmulLowering::forEachLocalChoice(Int token, ValueRange carried,
                                              ChoiceBody body) {
  auto experts = cast<ExpertMatmulOpInterface>(*op);
  auto first = static_cast<int64_t>(experts.getFirstExpert());
  auto visit = [&](Int choice, ValueRange before) -> SmallVector<Value> {
    Int id = emitter.extractIndex(experts.getIds(), {token, choice});
    Int isLocal = (id >= first) & (id < emitter.dim(op.getB(), 0) + first);
    auto use = [&] {
      return body({id - first, token, emitter.index(1), zero, k, choice},
                  before);
    };
    return emitter.ifElse(isLocal, use, before);
  };
  return emitter.forEach(zero, emitter.index(experts.getChoices()), carried,
                         visit);
}

Value MatmulLowering::combineChoices(Int token, Value destination) {
  auto combine = cast<CombineMatmulOp>(*op);
  auto addChoice = [&](const Segment &segment,
                       ValueRange sums) -> SmallVector<Value> {
    Value totals = multiply(segment);
    return {
        emitter.generate(sums[0], {}, [&](const Position &at, ValueRange sum) {
          Value term = applyEpilogue(segment, totals, at);
          if (combine.getRoundTerms())
            term = emitter.toF32(emitter.convert(term, emitter.getBF16Type()));
          return addTerm(emitter, sum[0], term, combine.getWeights(),
                         {token, *segment.choice});
        })};
  };
  Position shape{emitter.index(1), n};
  Value zeros = emitter.fill(emitter.empty(shape, emitter.getF32Type()), 0);
  Value sums = forEachLocalChoice(token, zeros, addChoice).front();
  Value row = emitter.generate(
      emitter.slice(destination, {token, zero}, shape), sums,
      [&](const Position &at, ValueRange values) {
        return emitter.convert(
            addAddend(emitter, values[0], combine.getAddend(), {token, at[1]}),
            values[1].getType());
      });
  return emitter.insertSlice(row, destination, {token, zero});
}

/// It clears the groups' rows too, which are written afterwards.
Value MatmulLowering::clearPadding(Value destination) {
  if (!cast<GroupedMatmulOp>(*op).getKeepTail())
    return emitter.fill(destination, 0);
  auto skipGroup = [&](Int group, ValueRange before) -> SmallVector<Value> {
    Int carry = emitter.of(before[0]);
    readGroup(group, carry);
    return {carry};
  };
  Int end = emitter.of(emitter.forEach(zero, emitter.dim(op.getGroups(), 0),
                                       Value(zero), skipGroup)[0]);
  int64_t alignment = op.getGrouping().getAlignment();
  Int rows = (end.ceilDiv(alignment) * alignment).min(m);
  Value head = emitter.slice(destination, {zero, zero},
                             {rows, emitter.dim(destination, -1)});
  return emitter.insertSlice(emitter.fill(head, 0), destination, {zero, zero});
}

SmallVector<Value> MatmulLowering::lower() {
  SmallVector<Value> carried(
      cast<DestinationStyleOpInterface>(*op).getDpsInits());
  auto computeToken = [&](Int token, ValueRange before) -> SmallVector<Value> {
    if (isa<CombineMatmulOp>(*op))
      return {combineChoices(token, before.front())};
    return forEachLocalChoice(
        token, before, [&](const Segment &segment, ValueRange destinations) {
          return compute(segment, destinations);
        });
  };
  if (isa<ExpertMatmulOpInterface>(*op))
    return emitter.forEach(zero, emitter.dim(op.getA(), 0), carried,
                           computeToken);

  GroupingAttr grouping = op.getGrouping();
  if (!grouping)
    return compute({zero, zero, m, zero, k}, carried);
  if (!grouping.getRules().hasMetadata())
    return emitter.forEach(zero, emitter.dim(op.getB(), 0), carried,
                           [&](Int group, ValueRange destinations) {
                             return compute({group, zero, m, zero, k},
                                            destinations);
                           });
  if (op.getZeroPadding())
    for (Value &destination : carried)
      destination = clearPadding(destination);

  if (grouping.getRules().metadata == MetadataPer::Row)
    return emitter.forEach(zero, m.ceilDiv(kContiguousAlignment), carried,
                           [&](Int block, ValueRange destinations) {
                             return compute(readBlock(block), destinations);
                           });
  carried.push_back(zero);
  auto computeGroup = [&](Int group, ValueRange values) {
    Int carry = emitter.of(values.back());
    SmallVector<Value> next =
        compute(readGroup(group, carry), values.drop_back());
    next.push_back(carry);
    return next;
  };
  return emitter
      .forEach(zero, emitter.dim(op.getGroups(), 0), carried, computeGroup)
      .drop_back();
}

SmallVector<Value> mlir::fp8gemm::toLinalg(TensorEmitter &emitter,
                                           MatmulOpInterface op) {
  return MatmulLowering(emitter, op).lower();
}
