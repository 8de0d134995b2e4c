// The definition of the matmul, as plain loops that know nothing of tiles.

#include "Reference/Reference.h"

#include "Data/PackedWeights.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

namespace fp8gemm::tools {

/// The tensor core's sum is known exactly, which leaves the FP32 roundings of
/// applying two scales.
constexpr double kModelledTolerance = 0x1p-22;

Reference::Operand::Operand(const Workload &workload,
                            const runtime::ScaledOperand &operand,
                            const Result *given)
    : description(operand),
      data(given ? given->data : workload.tensors[operand.data]),
      scales(given ? given->scales : workload.tensors[operand.scales]),
      format(FloatFormat::get(operand.packing ? FP8GEMM_TYPE_F8E4M3FN
                                              : data.getType())),
      blockRows(operand.blockRows.value_or(INT64_MAX)),
      blockColumns(operand.blockColumns.value_or(INT64_MAX)) {
  for (size_t bits = 0; bits < decoded.size(); ++bits)
    decoded[bits] = format.decode(bits);
}

Reference::Reference(const Workload &workload, const runtime::Problem &problem,
                     const Result *givenA)
    : a(workload, problem.a, givenA), b(workload, problem.b),
      isFlat(problem.grouping == mlir::fp8gemm::Grouping::KFlat),
      fastAccum(problem.fastAccum),
      exact(workload.dataKind == DataKind::Exact) {}

OperandRow Reference::load(const Operand &operand, const Segment &segment,
                           int64_t row) const {
  OperandRow result;
  result.values.reserve(segment.kEnd - segment.kBegin);
  if (operand.description.packing) {
    for (int64_t k = segment.kBegin; k < segment.kEnd; ++k)
      result.values.push_back(getPackedWeight(operand.description, operand.data,
                                              operand.scales,
                                              {segment.group, row, k}));
    return result;
  }
  auto locate = [&](int64_t k) -> Index {
    if (!isFlat)
      return {segment.group, row, k};
    const Index &extent = operand.data.getExtent();
    int64_t element = extent.row * segment.kBegin +
                      row * (segment.kEnd - segment.kBegin) + k -
                      segment.kBegin;
    return {0, element / extent.column, element % extent.column};
  };
  for (int64_t k = segment.kBegin; k < segment.kEnd;) {
    int64_t block = k / operand.blockColumns;
    double scale =
        operand.scales.get({segment.group, row / operand.blockRows, block});
    if (fastAccum)
      result.scale = std::exchange(scale, 1);
    int64_t end = std::min((block + 1) * operand.blockColumns, segment.kEnd);
    for (; k < end; ++k)
      result.values.push_back(operand.decoded[operand.data.getBits(locate(k))] *
                              scale);
  }
  return result;
}

/// Hopper's FP8 WGMMA, bit for bit. Each instruction aligns 32 products and the
/// accumulator to the largest exponent among them, and keeps 13 fractional bits
/// of each and of their sum.
double Reference::sumAsTensorCore(const OperandRow &left,
                                  const OperandRow &right) const {
  constexpr size_t kInstructionK = 32;
  constexpr int kFractionBits = 13;
  auto truncate = [](double value, int exponent) {
    int shift = kFractionBits - exponent;
    return std::ldexp(std::trunc(std::ldexp(value, shift)), -shift);
  };

  const std::vector<double> &x = left.values;
  const std::vector<double> &y = right.values;
  double accumulator = 0;
  for (size_t begin = 0; begin < x.size(); begin += kInstructionK) {
    size_t end = std::min(begin + kInstructionK, x.size());
    double exact = accumulator;
    int exponent =
        std::isnormal(accumulator) ? std::ilogb(accumulator) : SHRT_MIN;
    for (size_t k = begin; k < end; ++k) {
      exact += x[k] * y[k];
      if (std::isnormal(x[k] * y[k]))
        exponent = std::max(exponent, a.format.getExponent(x[k]) +
                                          b.format.getExponent(y[k]));
    }
    if (!std::isfinite(exact)) {
      accumulator = exact;
      continue;
    }
    accumulator = truncate(accumulator, exponent);
    for (size_t k = begin; k < end; ++k)
      accumulator += truncate(x[k] * y[k], exponent);
    if (accumulator != 0)
      accumulator = truncate(accumulator, std::ilogb(accumulator));
  }
  return accumulator;
}

Expectation Reference::multiply(const OperandRow &left,
                                const OperandRow &right) const {
  auto expect = [&](double value, double most, double typical) {
    return exact ? Expectation::exactly(value)
                 : Expectation{value, Interval::around(value, most),
                               Interval::around(value, typical)};
  };
  if (fastAccum) {
    double value = sumAsTensorCore(left, right) * left.scale * right.scale;
    double tolerance = std::abs(value) * kModelledTolerance;
    return expect(value, tolerance, tolerance);
  }
  double sum = 0;
  double absoluteSum = 0;
  double squares = 0;
  for (size_t k = 0; k < left.values.size(); ++k) {
    double product = left.values[k] * right.values[k];
    sum += product;
    absoluteSum += std::abs(product);
    squares += product * product;
  }
  // The tensor core truncates, so a sum beyond the usual size errs by more.
  return expect(sum, absoluteSum * kPromotedTolerance,
                std::max(std::sqrt(squares), std::abs(sum)) * kTypicalError);
}

} // namespace fp8gemm::tools
