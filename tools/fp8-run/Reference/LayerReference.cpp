// Nobody sees the hidden values, and a tiny error may round one to another FP8
// number. So they go into the second matmul as intervals.

#include "Reference/LayerReference.h"

#include "Reference/Epilogue.h"
#include "Reference/Quantizer.h"

namespace fp8gemm::tools {

using Row = LayerReference::Row;

constexpr Interval kAnything = {-INFINITY, INFINITY, true};

/// What `element` stands for once it is quantised. Its value stays unrounded.
static Expectation requantize(const Expectation &element,
                              const Quantizer &quantizer, Interval scales,
                              double likelyScale) {
  const Interval &bound = element.bound;
  if (!bound.isFinite() || !scales.isFinite())
    return {element.value, bound.hasNumbers() ? kAnything : bound, kAnything};

  // An FP8 number never falls as the value grows, nor turns back as the scale
  // does. That is the tighter limit if both are known closely.
  Interval stored;
  for (double value : {bound.low, bound.high})
    for (double scale : {scales.low, scales.high})
      for (double factor : {scales.low, scales.high})
        stored.include(quantizer.quantize(value, scale) * factor);
  // Otherwise it is half a step, and the FP32 roundings of applying the scale.
  const FloatFormat &format = quantizer.format;
  double size = std::max(bound.high, -bound.low);
  double reach =
      size * 0x1p-22 + std::max(size * format.getRoundingError(1),
                                scales.high * format.getRoundingError(0));
  stored.low = std::max(stored.low, bound.low - reach);
  stored.high = std::min(stored.high, bound.high + reach);

  double rounding =
      format.getRoundingError(element.value / likelyScale) * likelyScale;
  return {
      element.value, stored,
      Interval::around(element.value,
                       element.typical.getRadius(element.value) + rounding)};
}

static Row requantize(const Row &row, const Quantizer &quantizer) {
  Row result;
  size_t width = quantizer.result.blockColumns.value_or(row.size());
  for (size_t first = 0; first < row.size(); first += width) {
    Row block(row.begin() + first,
              row.begin() + std::min(first + width, row.size()));
    Interval scales = quantizer.getScales(block);
    double amax = 0;
    for (const Expectation &element : block)
      if (std::isfinite(element.value))
        amax = std::max(amax, std::abs(element.value));
    for (const Expectation &element : block)
      result.push_back(
          requantize(element, quantizer, scales, quantizer.getScale(amax)));
  }
  return result;
}

/// In the worst case the errors of `left` all add up. Typically they are
/// independent, and only their squares do.
static Expectation multiplyUncertain(const Row &left, const OperandRow &right) {
  double value = 0, squares = 0, typicalSquares = 0;
  double middle = 0, radius = 0, absoluteSum = 0;
  for (size_t k = 0; k < left.size(); ++k) {
    const Expectation &element = left[k];
    const Interval &bound = element.bound;
    double factor = right.values[k] * right.scale;
    if (!bound.hasNumbers() || std::isnan(factor))
      return Expectation::exactly(NAN);
    value += element.value * factor;
    squares += std::pow(element.value * factor, 2);
    typicalSquares +=
        std::pow(element.typical.getRadius(element.value) * factor, 2);
    middle += (bound.low + bound.high) / 2 * factor;
    radius += (bound.high - bound.low) / 2 * std::abs(factor);
    absoluteSum += bound.getRadius(0) * std::abs(factor);
  }
  if (!std::isfinite(absoluteSum))
    return {value, kAnything, kAnything};
  return {value,
          Interval::around(middle, radius + absoluteSum * kPromotedTolerance),
          Interval::around(value,
                           std::sqrt(typicalSquares) +
                               std::max(std::sqrt(squares), std::abs(value)) *
                                   kTypicalError)};
}

static Expectation roundToBF16(const Expectation &term) {
  const FloatFormat &format = FloatFormat::get(FP8GEMM_TYPE_BF16);
  double rounding =
      std::isfinite(term.value) ? format.getRoundingError(term.value) : 0;
  return {term.value,
          term.bound.map([&](double value) { return format.round(value); }),
          Interval::around(term.value,
                           term.typical.getRadius(term.value) + rounding)};
}

/// One FP32 fused multiply-add.
static Expectation addTerm(const Expectation &sum, double weight,
                           const Expectation &term) {
  const FloatFormat &format = FloatFormat::get(FP8GEMM_TYPE_F32);
  Interval bound;
  bound.mayBeNan = sum.bound.mayBeNan || term.bound.mayBeNan;
  if (sum.bound.hasNumbers() && term.bound.hasNumbers())
    for (double before : {sum.bound.low, sum.bound.high})
      for (double added : {term.bound.low, term.bound.high})
        for (int direction : {-1, 1})
          bound.include(format.roundToward(before + weight * added, direction));
  double value = sum.value + weight * term.value;
  double rounding = std::isfinite(value) ? format.getRoundingError(value) : 0;
  // `std::hypot` would need a later C library than the wheel may ask for.
  double own = weight * term.typical.getRadius(term.value);
  double earlier = sum.typical.getRadius(sum.value);
  double radius = std::sqrt(earlier * earlier + own * own) + rounding;
  return {value, bound, Interval::around(value, radius)};
}

LayerReference::LayerReference(const LayerWorkload &workload)
    : workload(workload) {
  const runtime::LayerProblem &layer = workload.layer;
  if (layer.quantize)
    quantized = computeReference(*layer.quantize, workload.tensors);
  if (layer.dispatch)
    ofDispatch.emplace(workload, *layer.dispatch,
                       layer.quantize ? &quantized : nullptr);
  if (layer.combine)
    ofCombine.emplace(workload, *layer.combine);
}

template <typename Multiply>
Row LayerReference::computeRow(const runtime::Problem &problem,
                               const Reference &reference, int64_t token,
                               int64_t choice, Multiply multiply) const {
  int64_t expert = *workload.getExpert(token, choice);
  const Index &extent = workload.tensors[problem.b.data].getExtent();
  int64_t columns = extent.row / problem.countAccumulators();
  Segment matrix = {expert, 0, 0, 0,
                    extent.column * problem.b.getColumnsPerElement()};
  Epilogue epilogue(problem);
  Row row, values;
  for (int64_t column = 0; column < columns; ++column) {
    values.clear();
    for (int64_t rowOfB = column; rowOfB < extent.row; rowOfB += columns)
      values.push_back(multiply(reference.loadB(matrix, rowOfB)));
    for (const runtime::EpilogueInput &input : problem.inputs)
      values.push_back(
          Expectation::exactly(workload.tensors[input.argument].get(
              locateInput(input, expert, {token, choice, column}))));
    row.push_back(epilogue.apply(values));
  }
  return row;
}

Row LayerReference::dispatch(int64_t token, int64_t choice) const {
  OperandRow a = ofDispatch->loadA({0, 0, 0, 0, workload.sizes.k}, token);
  return computeRow(
      *workload.layer.dispatch, *ofDispatch, token, choice,
      [&](const OperandRow &b) { return ofDispatch->multiply(a, b); });
}

Row LayerReference::getTerm(int64_t token, int64_t choice) const {
  const runtime::LayerProblem &layer = workload.layer;
  if (!layer.dispatch) {
    OperandRow a = ofCombine->loadA({token, 0, 0, 0, workload.sizes.k}, choice);
    return computeRow(
        *layer.combine, *ofCombine, token, choice,
        [&](const OperandRow &b) { return ofCombine->multiply(a, b); });
  }
  Row hidden = requantize(
      dispatch(token, choice),
      {*layer.dispatch->quantized,
       FloatFormat::get(workload.tensors[layer.dispatch->d].getType())});
  return computeRow(
      *layer.combine, *ofCombine, token, choice,
      [&](const OperandRow &b) { return multiplyUncertain(hidden, b); });
}

Row LayerReference::combine(int64_t token) const {
  const runtime::LayerProblem &layer = workload.layer;
  Row sums(workload.sizes.n, Expectation::exactly(0));
  for (int64_t choice = 0; choice < workload.sizes.choices; ++choice) {
    if (!workload.getExpert(token, choice))
      continue;
    double weight =
        layer.weights ? workload.tensors[*layer.weights].get({0, token, choice})
                      : 1;
    Row term = getTerm(token, choice);
    for (size_t column = 0; column < sums.size(); ++column)
      sums[column] =
          addTerm(sums[column], weight,
                  layer.roundTerms ? roundToBF16(term[column]) : term[column]);
  }
  if (layer.addend)
    for (int64_t column = 0; column < workload.sizes.n; ++column)
      sums[column] =
          addTerm(sums[column], 1,
                  Expectation::exactly(
                      workload.tensors[*layer.addend].get({0, token, column})));
  return sums;
}

} // namespace fp8gemm::tools
