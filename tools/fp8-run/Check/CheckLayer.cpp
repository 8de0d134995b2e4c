// An element's bound is loose after FP8 hidden values, and one token is lost in
// the norm of many. So each token must also have a typical error of its own.

#include "Check/Check.h"

#include "Check/Judge.h"
#include "Data/Parallel.h"
#include "Reference/LayerReference.h"
#include "common/Diagnostics.h"

#include <iomanip>

namespace fp8gemm::tools {

/// One row is a small sample, so it has twice the limit of the whole.
constexpr double kMaxTypicalRatioOfRow = 2;
constexpr int64_t kMinColumnsForNorm = 32;
/// In a plain matmul's multiply-adds, which load a row of B for many of A.
constexpr double kLayerCost = 4;

/// The first element of each row of D to compare. The first and the last are
/// always among them.
static std::vector<Index> chooseRows(const LayerWorkload &workload,
                                     double budget, Verdict &verdict) {
  std::vector<Index> live, chosen;
  for (const Segment &segment : workload.segments)
    for (int64_t row = segment.rowBegin; row < segment.rowEnd; ++row)
      live.push_back({segment.group, row, 0});
  double cost = kLayerCost * workload.countLayerMultiplyAdds();
  Random random(0);
  for (size_t index = 0; index < live.size(); ++index)
    if (index == 0 || index == live.size() - 1 ||
        random.nextFraction() * cost <= budget)
      chosen.push_back(live[index]);
  verdict.liveRows = static_cast<int64_t>(live.size());
  verdict.checkedRows = static_cast<int64_t>(chosen.size());
  return chosen;
}

static Tally compareRow(const LayerWorkload &workload,
                        const LayerReference &reference, const Result &result,
                        Index at) {
  const runtime::Problem &problem = workload.problem;
  LayerReference::Row row = workload.layer.combine
                                ? reference.combine(at.row)
                                : reference.dispatch(at.group, at.row);
  int64_t n = workload.sizes.n;
  int64_t width =
      problem.quantized ? problem.quantized->blockColumns.value_or(n) : n;
  Tally tally;
  for (; at.column < n; at.column += width)
    compareElements(
        problem, result, at,
        {row.begin() + at.column, row.begin() + std::min(at.column + width, n)},
        tally);
  return tally;
}

Verdict checkResult(const LayerWorkload &workload, const Result &result,
                    double budget) {
  Verdict verdict;
  std::vector<Index> rows = chooseRows(workload, budget, verdict);
  LayerReference reference(workload);
  std::vector<Tally> tallies(rows.size());
  parallelFor(static_cast<int64_t>(rows.size()), [&](int64_t index) {
    tallies[index] = compareRow(workload, reference, result, rows[index]);
  });
  Tally total;
  for (const Tally &tally : tallies)
    total.add(tally);
  judge(workload, result, total, /*isPlainSum=*/false, verdict);

  int64_t n = workload.sizes.n;
  if (workload.dataKind == DataKind::Files || n < kMinColumnsForNorm)
    return verdict;
  for (size_t index = 0; index < rows.size() && verdict.failure.empty();
       ++index)
    if (double ratio = std::sqrt(tallies[index].typicalSquares / n);
        ratio > kMaxTypicalRatioOfRow)
      verdict.failure =
          concat("the error of token ",
                 workload.layer.combine ? rows[index].row : rows[index].group,
                 " is ", std::setprecision(2), ratio, " times the typical one");
  return verdict;
}

} // namespace fp8gemm::tools
