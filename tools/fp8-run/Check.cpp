// The numerical checks. No one of them is enough: a norm misses a few wrong
// elements, and a bound on each element misses a small error in all of them.

#include "Check.h"

#include "Parallel.h"
#include "Reference.h"
#include "common/Diagnostics.h"

#include <cmath>
#include <iomanip>

namespace fp8gemm::tools {
namespace {

/// A norm of fewer outputs than this is too noisy to bound.
constexpr int64_t kMinOutputsForNorm = 1024;
/// The rows and columns of D that a thread takes at a time.
constexpr size_t kPatchRows = 32;
constexpr int64_t kPatchColumns = 256;
/// What a multiply-add of the tensor core's model costs, in plain ones.
constexpr double kModelCost = 16;

double getRelativeErrorLimit(int32_t type) {
  constexpr double kBF16 = 2e-3;
  constexpr double kF32 = 2e-4;
  // FP16 rounds eight times as finely as BF16, so FP32's error shows through.
  if (type == FP8GEMM_TYPE_F16)
    return std::hypot(kBF16 / 8, kF32);
  return type == FP8GEMM_TYPE_BF16 ? kBF16 : kF32;
}

std::string describeElement(const HostTensor &result, Index at) {
  Shape index = {at.row, at.column};
  if (result.getShape().size() == 3)
    index.insert(index.begin(), at.group);
  return concat("D", formatShape(index), " is ", std::setprecision(9),
                result.get(at));
}

struct Patch {
  const Segment *segment;
  std::vector<int64_t> rows;
  int64_t columnBegin;

  // What comparing it found.
  double errorSquares = 0;
  double referenceSquares = 0;
  double worstElement = 0;
  int64_t wrongCount = 0;
  std::string firstWrong{};
};

/// Always the first and last rows, where tiles are cut short, and a `share` of
/// the others.
std::vector<int64_t> sampleRows(const Segment &segment, double share,
                                Random &random) {
  std::vector<int64_t> rows;
  for (int64_t row = segment.rowBegin; row < segment.rowEnd; ++row)
    if (row == segment.rowBegin || row == segment.rowEnd - 1 ||
        double(random.next() >> 11) * 0x1p-53 < share)
      rows.push_back(row);
  return rows;
}

std::vector<Patch> choosePatches(const Workload &workload, double budget,
                                 Verdict &verdict) {
  double cost = workload.countMultiplyAdds() *
                (workload.problem.fastAccum ? kModelCost : 1);
  Random random(0);
  std::vector<Patch> patches;
  for (const Segment &segment : workload.segments) {
    std::vector<int64_t> rows =
        sampleRows(segment, cost > budget ? budget / cost : 1, random);
    verdict.liveRows += segment.rowEnd - segment.rowBegin;
    verdict.checkedRows += static_cast<int64_t>(rows.size());
    for (size_t first = 0; first < rows.size(); first += kPatchRows) {
      size_t last = std::min(first + kPatchRows, rows.size());
      for (int64_t column = 0; column < workload.sizes.n;
           column += kPatchColumns)
        patches.push_back(
            {&segment, {rows.begin() + first, rows.begin() + last}, column});
    }
  }
  return patches;
}

void compareElement(const Workload &workload, const HostTensor &result,
                    Index at, Expectation expected, Patch &patch) {
  const FloatFormat &format = FloatFormat::get(result.getType());
  if (workload.problem.accumulate) {
    expected.value += workload.tensors[workload.problem.d].get(at);
    // The addition is done in FP32.
    expected.tolerance += std::abs(expected.value) * 0x1p-24;
  }
  double actual = result.get(at);
  double rounded = format.round(expected.value);
  bool right = actual == rounded || (std::isnan(actual) && std::isnan(rounded));

  if (std::isfinite(actual) && std::isfinite(expected.value)) {
    double error = std::abs(actual - expected.value);
    double allowed =
        expected.tolerance +
        format.getRoundingError(std::abs(expected.value) + expected.tolerance);
    patch.errorSquares += error * error;
    patch.referenceSquares += expected.value * expected.value;
    patch.worstElement = std::max(patch.worstElement, error / allowed);
    right |= workload.dataKind != DataKind::Exact && error <= allowed;
  }
  if (!right && patch.wrongCount++ == 0)
    patch.firstWrong = concat(describeElement(result, at), ", not ",
                              std::setprecision(9), rounded);
}

void comparePatch(const Workload &workload, const Reference &reference,
                  const HostTensor &result, Patch &patch) {
  const Segment &segment = *patch.segment;
  std::vector<OperandRow> rowsOfA;
  rowsOfA.reserve(patch.rows.size());
  for (int64_t row : patch.rows)
    rowsOfA.push_back(reference.loadA(segment, row));

  int64_t end = std::min(patch.columnBegin + kPatchColumns, workload.sizes.n);
  for (int64_t column = patch.columnBegin; column < end; ++column) {
    OperandRow rowOfB = reference.loadB(segment, column);
    for (size_t index = 0; index < patch.rows.size(); ++index)
      compareElement(workload, result,
                     {segment.group, patch.rows[index], column},
                     reference.multiply(rowsOfA[index], rowOfB), patch);
  }
}

void compareWithReference(const Workload &workload, const HostTensor &result,
                          double budget, Verdict &verdict) {
  std::vector<Patch> patches = choosePatches(workload, budget, verdict);
  Reference reference(workload);
  parallelFor(static_cast<int64_t>(patches.size()), [&](int64_t index) {
    comparePatch(workload, reference, result, patches[index]);
  });

  Patch total{};
  for (const Patch &patch : patches) {
    total.errorSquares += patch.errorSquares;
    total.referenceSquares += patch.referenceSquares;
    total.wrongCount += patch.wrongCount;
    verdict.worstElement = std::max(verdict.worstElement, patch.worstElement);
    if (total.firstWrong.empty())
      total.firstWrong = patch.firstWrong;
  }
  if (total.errorSquares != 0)
    verdict.relativeError =
        std::sqrt(total.errorSquares / total.referenceSquares);
  int64_t outputs = verdict.checkedRows * workload.sizes.n;
  if (workload.dataKind == DataKind::Normal && outputs >= kMinOutputsForNorm)
    verdict.relativeErrorLimit = getRelativeErrorLimit(result.getType());

  if (total.wrongCount != 0)
    verdict.failure = concat(total.wrongCount, " of ", outputs,
                             " elements are wrong; ", total.firstWrong);
  else if (verdict.relativeError >
           verdict.relativeErrorLimit.value_or(INFINITY))
    verdict.failure = "the relative error is over its limit";
}

/// What can be seen in every row with no reference.
std::string inspectRows(const Workload &workload, const HostTensor &result) {
  const HostTensor &before = workload.tensors[workload.problem.d];
  const Index &extent = result.getExtent();
  std::vector<bool> live = workload.findLiveRows(result);
  // Numbers from files may lead to a NaN. Generated ones do not.
  bool nanIsWrong =
      workload.dataKind != DataKind::Files && !workload.problem.accumulate;

  for (size_t row = 0; row < live.size(); ++row) {
    Index at = {int64_t(row) / extent.row, int64_t(row) % extent.row, 0};
    for (; at.column < extent.column; ++at.column) {
      const char *complaint = nullptr;
      if (live[row]) {
        if (nanIsWrong && std::isnan(result.get(at)))
          complaint = ": it was never written, or padding reached it";
      } else if (workload.problem.zeroPadding) {
        if (result.get(at) != 0)
          complaint = ", but padding must become zero";
      } else if (result.getBits(at) != before.getBits(at)) {
        complaint = ", but padding must keep its value";
      }
      if (complaint)
        return describeElement(result, at) + complaint;
    }
  }
  return {};
}

} // namespace

Verdict checkResult(const Workload &workload, const HostTensor &result,
                    double budget) {
  Verdict verdict;
  compareWithReference(workload, result, budget, verdict);
  if (verdict.failure.empty())
    verdict.failure = inspectRows(workload, result);
  if (std::optional<int64_t> offset = result.findStrayWrite())
    verdict.failure =
        concat("the kernel wrote outside D, at byte offset ", *offset);
  return verdict;
}

} // namespace fp8gemm::tools
