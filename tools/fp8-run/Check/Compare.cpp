// Rounding never changes the order of two numbers, so an element must lie
// between the rounded ends of its bound.

#include "Check/Compare.h"

#include "Reference/Quantizer.h"
#include "common/Diagnostics.h"

#include <iomanip>

namespace fp8gemm::tools {

/// Where an epilogue has a kink or a jump, a small error in the accumulator can
/// become any multiple of the typical one. Such elements are few; cap them.
constexpr double kMaxTypicalRatio = 5;

void Tally::add(const Tally &other) {
  errorSquares += other.errorSquares;
  referenceSquares += other.referenceSquares;
  typicalSquares += other.typicalSquares;
  worstElement = std::max(worstElement, other.worstElement);
  inexactCount += other.inexactCount;
  unboundedCount += other.unboundedCount;
  nanCount += other.nanCount;
  nonFiniteCount += other.nonFiniteCount;
  boundedCount += other.boundedCount;
  wrongCount += other.wrongCount;
  if (firstWrong.empty())
    firstWrong = other.firstWrong;
}

template <typename... Parts>
static void noteWrong(Tally &tally, const Parts &...parts) {
  if (tally.wrongCount++ == 0)
    tally.firstWrong = concat(std::setprecision(9), parts...);
}

/// The element stands for `stored` times `scale`.
static void measure(const Expectation &expected, const FloatFormat &format,
                    double stored, double scale, Tally &tally) {
  const Interval &bound = expected.bound;
  tally.inexactCount += bound.low < bound.high;
  bool isUnbounded = bound.low == -INFINITY && bound.high == INFINITY;
  tally.unboundedCount += isUnbounded;
  tally.nonFiniteCount += !std::isfinite(stored);
  tally.boundedCount += std::isfinite(stored) && !isUnbounded;
  tally.nanCount += !bound.isFinite();
  if (!std::isfinite(stored * scale) || !std::isfinite(expected.value))
    return;
  double error = std::abs(stored * scale - expected.value);
  double rounding = format.getRoundingError(stored) * scale;
  tally.errorSquares += error * error;
  tally.referenceSquares += expected.value * expected.value;
  tally.worstElement = std::max(
      tally.worstElement,
      error / (std::max(bound.getRadius(expected.value), 0.0) + rounding));
  if (error > rounding)
    tally.typicalSquares += std::pow(
        std::min((error - rounding) /
                     std::abs(expected.typical.getRadius(expected.value)),
                 kMaxTypicalRatio),
        2);
}

static void compareRounded(const HostTensor &data, Index at,
                           const Expectation &expected, Tally &tally) {
  const FloatFormat &format = FloatFormat::get(data.getType());
  auto round = [&](double value) { return format.round(value); };
  double actual = data.get(at);
  measure(expected, format, actual, 1, tally);
  if (!expected.bound.map(round).contains(actual))
    noteWrong(tally, data.describe("D", at), ", not ", round(expected.value));
}

/// The scale must suit the block's bounds, and the elements the kernel's own
/// scale.
static void compareBlock(const Quantizer &quantizer, const Result &result,
                         Index first, const std::vector<Expectation> &block,
                         Tally &tally) {
  Index place = locateScale(quantizer.result, first);
  double scale = result.scales.get(place);
  Interval scales = quantizer.getScales(block);
  bool isPowerOfTwo = scale == std::ldexp(1, std::ilogb(scale));
  if (!scales.contains(scale) || (quantizer.result.powerOfTwo && !isPowerOfTwo))
    return noteWrong(
        tally, result.scales.describe("D's scale", place), ", not ",
        isPowerOfTwo || !quantizer.result.powerOfTwo ? "" : "a power of two ",
        "from ", scales.low, " to ", scales.high);

  auto quantize = [&](double value) {
    return quantizer.quantize(value, scale);
  };
  double largest = 0;
  Index at = first;
  for (const Expectation &expected : block) {
    double actual = result.data.get(at);
    largest = std::fmax(largest, std::abs(actual));
    measure(expected, quantizer.format, actual, scale, tally);
    Interval allowed = expected.bound.map(quantize);
    allowed.mayBeNan = !expected.bound.isFinite();
    if (!allowed.contains(actual))
      noteWrong(tally, result.data.describe("D", at), ", not ",
                quantize(expected.value), ", at a scale of ", scale);
    ++at.column;
  }
  double least =
      quantizer.format.getMax() / (quantizer.result.powerOfTwo ? 2 : 1);
  if (largest < least && scale != quantizer.getScale(0))
    noteWrong(tally, result.scales.describe("D's scale", place),
              ", which takes no element of its block to ", least);
}

void compareElements(const runtime::Problem &problem, const Result &result,
                     Index first, const std::vector<Expectation> &expected,
                     Tally &tally) {
  if (problem.quantized)
    return compareBlock(
        {*problem.quantized, FloatFormat::get(result.data.getType())}, result,
        first, expected, tally);
  for (const Expectation &element : expected) {
    compareRounded(result.data, first, element, tally);
    ++first.column;
  }
}

} // namespace fp8gemm::tools
