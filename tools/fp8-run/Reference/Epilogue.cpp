// Interval arithmetic that needs only each op's plain function: an op that is
// monotonic between known points has its extremes at those points.

#include "Reference/Epilogue.h"

#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <array>

namespace fp8gemm::tools {
namespace {

constexpr size_t kMaxArity = 3;

/// The values of one operand at which to try an op.
class Samples {
public:
  Samples() = default;
  Samples(const Interval &interval,
          const std::array<Interval, kMaxArity> &operands);

  const double *begin() const { return values.data(); }
  const double *end() const { return values.data() + count; }

private:
  void add(double value) { values.at(count++) = value; }

  std::array<double, 16> values{};
  /// An operand that the op lacks is a single 0.
  size_t count = 1;
};

} // namespace

Samples::Samples(const Interval &interval,
                 const std::array<Interval, kMaxArity> &operands)
    : count(0) {
  if (interval.mayBeNan)
    add(NAN);
  if (!interval.hasNumbers())
    return;
  add(interval.low);
  if (interval.low == interval.high)
    return;
  add(interval.high);
  if (interval.contains(0)) {
    add(-0.0);
    add(0.0);
  }
  auto addIfInside = [&](double value) {
    if (interval.low < value && value < interval.high)
      add(value);
  };
  addIfInside(-1);
  for (const Interval &other : operands) {
    addIfInside(other.low);
    addIfInside(other.high);
  }
}

static const FloatFormat *findFormat(const std::string &name) {
  for (int32_t type = 0; type <= FP8GEMM_TYPE_F32; ++type)
    if (name == runtime::kElementTypeNames[type])
      return &FloatFormat::get(type);
  return nullptr;
}

Epilogue::Epilogue(const runtime::Problem &problem) : result(problem.result) {
  std::vector<bool> isBoolean(problem.countAccumulators() +
                              problem.inputs.size());
  for (const runtime::EpilogueStep &step : problem.steps) {
    const ScalarOp *op = findScalarOp(step.op, !step.operands.empty() &&
                                                   isBoolean[step.operands[0]]);
    const FloatFormat *format = findFormat(step.type);
    bool knowsType = format || step.type == "f64" || step.type[0] == 'i';
    if (!knowsType ||
        (op ? op->arity != step.operands.size() : step.op != "arith.constant"))
      refuse("there is no reference for '", step.op, "' giving ", step.type,
             " in an epilogue; run it with --no-check");

    Accuracy accuracy = op ? op->accuracy : Accuracy{};
    if (op && step.approximate)
      accuracy = {
          std::max(accuracy.relative, op->approximateAccuracy.relative),
          std::max(accuracy.absolute, op->approximateAccuracy.absolute)};
    steps.push_back({op, step.operands, step.value, accuracy, format});
    isBoolean.push_back(step.type == "i1");
  }
}

Interval Epilogue::Step::enclose(const std::vector<Expectation> &values,
                                 Interval Expectation::*which) const {
  std::array<Interval, kMaxArity> intervals;
  for (size_t index = 0; index < operands.size(); ++index)
    intervals[index] = values[operands[index]].*which;
  std::array<Samples, kMaxArity> samples;
  for (size_t index = 0; index < operands.size(); ++index)
    samples[index] = Samples(intervals[index], intervals);

  Interval image;
  for (double x : samples[0])
    for (double y : samples[1])
      for (double z : samples[2])
        image.include(op->compute(x, y, z));
  if (!image.hasNumbers() || !format)
    return image;

  // Rounding outward also covers a kernel that fuses away the rounding.
  Interval rounded;
  rounded.mayBeNan = image.mayBeNan;
  for (auto [end, direction] : {std::pair{image.low, -1}, {image.high, 1}}) {
    if (std::isfinite(end))
      end +=
          direction * (std::abs(end) * accuracy.relative + accuracy.absolute);
    double outer = format->roundToward(end, direction);
    rounded.include(outer);
    // A type with no infinity overflows to NaN.
    if (std::isnan(outer))
      rounded.include(std::copysign(format->getMax(), end));
  }
  return rounded;
}

Expectation Epilogue::apply(std::vector<Expectation> &values) const {
  for (const Step &step : steps) {
    if (!step.op) {
      values.push_back(Expectation::exactly(step.constant));
      continue;
    }
    std::array<double, kMaxArity> operands{};
    for (size_t index = 0; index < step.operands.size(); ++index)
      operands[index] = values[step.operands[index]].value;
    values.push_back({step.op->compute(operands[0], operands[1], operands[2]),
                      step.enclose(values, &Expectation::bound),
                      step.enclose(values, &Expectation::typical)});
  }
  return values[result];
}

} // namespace fp8gemm::tools
