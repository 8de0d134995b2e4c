// The numerical checks. No one of them is enough: a norm misses a few wrong
// elements, and a bound on each element misses a small error in all of them.

#include "Check/Check.h"

#include "Check/Compare.h"
#include "Data/Parallel.h"
#include "Reference/Epilogue.h"
#include "Reference/Reference.h"
#include "common/Diagnostics.h"

#include <cmath>

namespace fp8gemm::tools {
namespace {

/// A norm of fewer outputs than this is too noisy to bound.
constexpr int64_t kMinOutputsForNorm = 1024;
/// The rows and columns of D that a thread takes at a time.
constexpr size_t kPatchRows = 32;
constexpr int64_t kPatchColumns = 128;
/// In plain multiply-adds: one of the tensor core's model, and one step of an
/// epilogue.
constexpr double kModelCost = 16;
constexpr double kStepCost = 256;

double getRelativeErrorLimit(int32_t type) {
  constexpr double kBF16 = 2e-3;
  // FP16 rounds eight times as finely as BF16, so FP32's error shows through.
  constexpr double kF16 = kBF16 / 8;
  if (type == FP8GEMM_TYPE_F16)
    return std::sqrt(kF16 * kF16 + kTypicalError * kTypicalError);
  return type == FP8GEMM_TYPE_BF16 ? kBF16 : kTypicalError;
}

struct Patch {
  const Segment *segment;
  std::vector<int64_t> rows;
  int64_t columnBegin, columnEnd;
  Tally tally{};
};

/// Always the first and last rows, where tiles are cut short, and a `fraction`
/// of the others.
std::vector<int64_t> sampleRows(const Segment &segment, double fraction,
                                Random &random) {
  std::vector<int64_t> rows;
  for (int64_t row = segment.rowBegin; row < segment.rowEnd; ++row)
    if (row == segment.rowBegin || row == segment.rowEnd - 1 ||
        double(random.next() >> 11) * 0x1p-53 < fraction)
      rows.push_back(row);
  return rows;
}

std::vector<Patch> choosePatches(const Workload &workload, double budget,
                                 Verdict &verdict) {
  const runtime::Problem &problem = workload.problem;
  for (const Segment &segment : workload.segments)
    verdict.liveRows += segment.rowEnd - segment.rowBegin;
  double cost =
      workload.countMultiplyAdds() * (problem.fastAccum ? kModelCost : 1) +
      kStepCost * problem.steps.size() * verdict.liveRows * workload.sizes.n;
  // The elements that have one scale must be compared together.
  int64_t n = workload.sizes.n;
  int64_t width = problem.quantized
                      ? problem.quantized->blockColumns.value_or(n)
                      : kPatchColumns;
  Random random(0);
  std::vector<Patch> patches;
  for (const Segment &segment : workload.segments) {
    std::vector<int64_t> rows =
        sampleRows(segment, cost > budget ? budget / cost : 1, random);
    verdict.checkedRows += static_cast<int64_t>(rows.size());
    for (size_t first = 0; first < rows.size(); first += kPatchRows) {
      size_t last = std::min(first + kPatchRows, rows.size());
      for (int64_t column = 0; column < n; column += width)
        patches.push_back({&segment,
                           {rows.begin() + first, rows.begin() + last},
                           column,
                           std::min(column + width, n)});
    }
  }
  return patches;
}

/// `values` holds the element's accumulators.
Expectation finish(const Workload &workload, const Epilogue &epilogue, Index at,
                   std::vector<Expectation> &values) {
  const runtime::Problem &problem = workload.problem;
  for (const runtime::EpilogueInput &input : problem.inputs)
    values.push_back(Expectation::exactly(
        workload.tensors[input.argument].get(locateInput(input, at))));
  Expectation expected = epilogue.apply(values);
  if (!problem.accumulate)
    return expected;
  double old = workload.tensors[problem.d].get(at);
  auto add = [&](double value) { return static_cast<float>(value + old); };
  return {expected.value + old, expected.bound.map(add),
          expected.typical.map(add)};
}

void comparePatch(const Workload &workload, const Reference &reference,
                  const Epilogue &epilogue, const Result &result,
                  Patch &patch) {
  const Segment &segment = *patch.segment;
  std::vector<OperandRow> rowsOfA;
  rowsOfA.reserve(patch.rows.size());
  for (int64_t row : patch.rows)
    rowsOfA.push_back(reference.loadA(segment, row));

  std::vector<std::vector<Expectation>> expected(patch.rows.size());
  std::vector<Expectation> values;
  for (int64_t column = patch.columnBegin; column < patch.columnEnd; ++column) {
    std::vector<OperandRow> rowsOfB = {reference.loadB(segment, column)};
    if (workload.problem.gated)
      rowsOfB.push_back(reference.loadB(segment, workload.sizes.n + column));
    for (size_t index = 0; index < patch.rows.size(); ++index) {
      values.clear();
      for (const OperandRow &rowOfB : rowsOfB)
        values.push_back(reference.multiply(rowsOfA[index], rowOfB));
      expected[index].push_back(
          finish(workload, epilogue, {segment.group, patch.rows[index], column},
                 values));
    }
  }
  for (size_t index = 0; index < patch.rows.size(); ++index)
    compareElements(workload.problem, result,
                    {segment.group, patch.rows[index], patch.columnBegin},
                    expected[index], patch.tally);
}

Tally compareWithReference(const Workload &workload, const Result &result,
                           double budget, Verdict &verdict) {
  std::vector<Patch> patches = choosePatches(workload, budget, verdict);
  Reference reference(workload);
  Epilogue epilogue(workload.problem);
  parallelFor(static_cast<int64_t>(patches.size()), [&](int64_t index) {
    comparePatch(workload, reference, epilogue, result, patches[index]);
  });
  Tally total;
  for (const Patch &patch : patches)
    total.add(patch.tally);
  return total;
}

void judge(const Workload &workload, const Tally &tally, Verdict &verdict) {
  const runtime::Problem &problem = workload.problem;
  verdict.worstElement = tally.worstElement;
  verdict.unboundedElements = tally.unboundedCount;
  verdict.nonFiniteElements = tally.nonFiniteCount;
  verdict.isExact =
      workload.dataKind == DataKind::Exact && tally.inexactCount == 0;
  if (tally.errorSquares != 0)
    verdict.relativeError =
        std::sqrt(tally.errorSquares / tally.referenceSquares);

  int64_t outputs = verdict.checkedRows * workload.sizes.n;
  if (workload.dataKind == DataKind::Normal && outputs >= kMinOutputsForNorm) {
    // A fixed limit holds only for a normal distribution, rounded to 16 bits or
    // more.
    if (problem.hasEpilogue() || problem.quantized)
      verdict.typicalRatio = std::sqrt(tally.typicalSquares / outputs);
    else
      verdict.relativeErrorLimit =
          getRelativeErrorLimit(workload.tensors[problem.d].getType());
  }

  if (tally.wrongCount != 0)
    verdict.failure = concat(tally.wrongCount, " of ", outputs,
                             " elements are wrong; ", tally.firstWrong);
  else if (outputs != 0 && tally.unboundedCount == outputs)
    verdict.failure = "no element has a bound, so any result would pass";
  else if (outputs != 0 && tally.boundedCount == 0)
    verdict.failure = "every element with a bound is NaN or infinite, in the "
                      "reference too, so nothing was checked; look for "
                      "overflow or NaNs in the inputs and scales";
  else if (verdict.relativeError >
           verdict.relativeErrorLimit.value_or(INFINITY))
    verdict.failure = "the relative error is over its limit";
  else if (verdict.typicalRatio.value_or(0) > 1)
    verdict.failure = "the typical error is over its limit";
}

/// What can be seen in every row of a destination with no reference.
std::string inspectRows(const Workload &workload, const char *name,
                        const HostTensor &before, const HostTensor &after,
                        bool nanIsWrong) {
  const Index &extent = after.getExtent();
  std::vector<bool> live = workload.findLiveRows(after);
  for (size_t row = 0; row < live.size(); ++row) {
    Index at = {int64_t(row) / extent.row, int64_t(row) % extent.row, 0};
    for (; at.column < extent.column; ++at.column) {
      const char *complaint = nullptr;
      if (live[row]) {
        if (nanIsWrong && std::isnan(after.get(at)))
          complaint = ": it was never written, or padding reached it";
      } else if (workload.problem.zeroPadding) {
        if (after.get(at) != 0)
          complaint = ", but padding must become zero";
      } else if (after.getBits(at) != before.getBits(at)) {
        complaint = ", but padding must keep its value";
      }
      if (complaint)
        return after.describe(name, at) + complaint;
    }
  }
  return {};
}

} // namespace

Verdict checkResult(const Workload &workload, const Result &result,
                    double budget) {
  const runtime::Problem &problem = workload.problem;
  Verdict verdict;
  Tally tally = compareWithReference(workload, result, budget, verdict);
  judge(workload, tally, verdict);

  // Numbers from files may lead to a NaN, and so may some epilogues.
  bool nanIsWrong = workload.dataKind != DataKind::Files && tally.nanCount == 0;
  auto inspect = [&](const char *name, unsigned position,
                     const HostTensor &after) {
    if (verdict.failure.empty())
      verdict.failure = inspectRows(workload, name, workload.tensors[position],
                                    after, nanIsWrong);
    if (std::string stray = after.describeStrayWrite(name); !stray.empty())
      verdict.failure = stray;
  };
  inspect("D", problem.d, result.data);
  if (problem.quantized)
    inspect("D's scale", problem.quantized->scales, result.scales);
  return verdict;
}

} // namespace fp8gemm::tools
