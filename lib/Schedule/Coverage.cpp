// Counts tiles and waves. Where the sizes of groups are unknown, it averages
// over likely ones.

#include "Coverage.h"

#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::divideCeilSigned;

/// Equally likely numbers of rows in a group.
static SmallVector<int64_t, 12> sampleGroupSizes(const Problem &problem,
                                                 double skew) {
  SmallVector<int64_t, 12> sizes;
  if (!problem.routing) {
    for (int64_t twentieths : {15, 17, 19, 21, 23, 25})
      sizes.push_back(problem.m * twentieths / 20);
    return sizes;
  }
  // Chance spreads the sizes, and so does the experts' popularity. These are
  // the quantiles of a log-normal distribution with both.
  double variance = std::log1p(1.0 / problem.m + skew * skew);
  for (double deviation : {0.105, 0.319, 0.549, 0.812, 1.150, 1.732})
    for (double side : {-deviation, deviation})
      sizes.push_back(std::llround(
          problem.m * std::exp(side * std::sqrt(variance) - variance / 2)));
  return sizes;
}

RowCover RowCover::get(const Problem &problem, ScheduleAttr schedule,
                       double skew) {
  int64_t height = schedule.getTileM(), cluster = schedule.getClusterM();
  RowCover cover;
  if (!problem.groupsRows()) {
    int64_t tiles = divideCeilSigned(problem.m, height * cluster) * cluster;
    cover.tiles = tiles;
    if (problem.m < height || !problem.overlapsLastTile(schedule))
      cover.rowsOutOfRange = (tiles * height - problem.m) / cover.tiles;
    return cover;
  }

  SmallVector<int64_t, 12> sizes = sampleGroupSizes(problem, skew);
  auto getMeanRowsInMultiplesOf = [&](int64_t unit) {
    double rows = 0;
    for (int64_t size : sizes)
      rows += divideCeilSigned(std::max<int64_t>(1, size), unit) * unit;
    return rows / sizes.size();
  };
  double covered = getMeanRowsInMultiplesOf(height);
  cover.tiles = covered / height;
  double squares = 0;
  for (int64_t size : sizes)
    squares += std::pow(
        divideCeilSigned(std::max<int64_t>(1, size), height) - cover.tiles, 2);
  cover.spread =
      std::sqrt(squares / sizes.size() / problem.groups) / cover.tiles;
  if (schedule.getSkipEmpty() && !schedule.getSwap())
    cover.live = getMeanRowsInMultiplesOf(chip::kMmaRows) / covered;
  if (problem.grouping.getKind() == GroupingKind::Contiguous)
    cover.holes = 1 - covered / getMeanRowsInMultiplesOf(kContiguousAlignment);
  return cover;
}

Occupancy Occupancy::get(const Problem &problem, ScheduleAttr schedule,
                         double rowTiles) {
  int64_t size = schedule.getClusterSize(), perSm = schedule.getCtasPerSm();
  int64_t sms = problem.smLimit > 0 ? problem.smLimit : problem.smCount;
  int64_t clusters = sms * perSm / size, usable = sms;
  if (size > 2) {
    usable = std::min(sms, problem.largeClusterSms);
    clusters =
        std::min(clusters, chip::kSmsPerGroup * perSm / size *
                               problem.largeClusterSms / chip::kSmsPerGroup);
  }
  int64_t clusterN = schedule.getClusterN();
  double ctas = problem.groups * rowTiles * schedule.getSplitK() * clusterN *
                divideCeilSigned(problem.n, schedule.getTileN() * clusterN);
  Occupancy occupancy{ctas};
  occupancy.fullWave = std::max<int64_t>(1, clusters) * size;
  occupancy.sms = sms;
  occupancy.usableSms = usable;
  return occupancy;
}
