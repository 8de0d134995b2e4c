// The numerical checks. No one of them is enough: a norm misses a few wrong
// elements, and a bound on each element misses a small error in all of them.

#include "Check/Judge.h"

#include "Reference/Reference.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <cmath>

namespace fp8gemm::tools {
namespace {

/// A norm of fewer outputs than this is too noisy to bound.
constexpr int64_t kMinOutputsForNorm = 1024;

double getRelativeErrorLimit(int32_t type) {
  constexpr double kBF16 = 2e-3;
  // FP16 rounds eight times as finely as BF16, so FP32's error shows through.
  constexpr double kF16 = kBF16 / 8;
  if (type == FP8GEMM_TYPE_F16)
    return std::sqrt(kF16 * kF16 + kTypicalError * kTypicalError);
  return type == FP8GEMM_TYPE_BF16 ? kBF16 : kTypicalError;
}

void judgeErrors(const Workload &workload, const Tally &tally, bool isPlainSum,
                 Verdict &verdict) {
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
    if (!isPlainSum)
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
  else if (workload.dataKind == DataKind::Files && verdict.relativeError == 1)
    verdict.failure = "every element is zero, though the reference's are not; "
                      "look for underflow in the scales or the output's type";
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
  int64_t tail = workload.problem.keepTail ? 0 : extent.row;
  for (const Segment &segment : workload.segments)
    tail = std::max(
        tail, runtime::roundUp(segment.rowEnd, workload.problem.alignment));
  for (size_t row = 0; row < live.size(); ++row) {
    Index at = {int64_t(row) / extent.row, int64_t(row) % extent.row, 0};
    for (; at.column < extent.column; ++at.column) {
      const char *complaint = nullptr;
      if (live[row]) {
        if (nanIsWrong && std::isnan(after.get(at)))
          complaint = ": it was never written, or padding reached it";
      } else if (workload.problem.zeroPadding && at.row < tail) {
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

void judge(const Workload &workload, const Result &result, const Tally &tally,
           bool isPlainSum, Verdict &verdict) {
  const runtime::Problem &problem = workload.problem;
  judgeErrors(workload, tally, isPlainSum, verdict);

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
}

} // namespace fp8gemm::tools
