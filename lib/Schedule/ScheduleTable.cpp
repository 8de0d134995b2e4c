// Picks the few schedules that lose least against the best one for each M.
// That is the k-median problem, for which a greedy start and a round or two of
// swaps come close to the optimum.

#include "fp8gemm/Schedule/ScheduleTable.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

/// Beyond this there are so many tiles that M no longer matters.
constexpr int64_t kLargeM = 16384;
constexpr int kSwapRounds = 2;
/// A loss above this counts mostly by its square, so that no M is left far
/// behind.
constexpr double kTolerableRegret = 0.02;
/// A kernel must be worth about 2% over one octave of M.
constexpr double kLeastGain = 0.04;

/// A bucket ends wherever a tile of some likely height fills up.
static int64_t getBucketWidth(int64_t previousLast) {
  if (previousLast < 64)
    return 8;
  if (previousLast < 128)
    return 16;
  // Eight to the octave, in the thousands.
  return std::max<int64_t>(64, llvm::bit_floor<uint64_t>(previousLast) / 8);
}

ArrayRef<RangeOfM> mlir::fp8gemm::getBuckets() {
  static const SmallVector<RangeOfM> buckets = [] {
    SmallVector<RangeOfM> list;
    for (int64_t m = 0; m < kLargeM; m = list.back().last)
      list.push_back({m == 0 ? 0 : m + 1, m + getBucketWidth(m)});
    list.push_back({kLargeM + 1, kMaxSize});
    return list;
  }();
  return buckets;
}

ArrayRef<RangeOfM> mlir::fp8gemm::getTokenBuckets() {
  static const SmallVector<RangeOfM> buckets = [] {
    // Two to the octave.
    SmallVector<RangeOfM> list{{0, 1}};
    for (int64_t m = 1; m < kLargeM; m = list.back().last)
      list.push_back(
          {m + 1, m + std::max<int64_t>(1, llvm::bit_floor<uint64_t>(m) / 2)});
    list.push_back({kLargeM + 1, kMaxSize});
    return list;
  }();
  return buckets;
}

static RangeOfM findBucket(ArrayRef<RangeOfM> buckets, int64_t m) {
  return *llvm::partition_point(buckets.drop_back(),
                                [&](RangeOfM range) { return range.last < m; });
}

RangeOfM mlir::fp8gemm::getBucket(int64_t m) {
  return findBucket(getBuckets(), m);
}

RangeOfM mlir::fp8gemm::getBucket(const Problem &problem) {
  return findBucket(problem.routing ? getTokenBuckets() : getBuckets(),
                    problem.m);
}

/// The M at which a bucket is costed.
static int64_t getTop(RangeOfM bucket) {
  return std::min(bucket.last, 2 * kLargeM);
}

/// Each octave of M counts equally, but powers of two are the usual batches.
static double getWeight(RangeOfM bucket) {
  int64_t top = getTop(bucket);
  double octaves =
      std::log2(top / std::max(top > 1 ? 1.0 : 0.5, bucket.first - 1.0));
  return llvm::isPowerOf2_64(top) ? 3 * octaves : octaves;
}

namespace {
/// For each bucket, what a schedule loses against that bucket's best, weighted.
using Losses = SmallVector<float, 0>;

/// A set of candidates, by their positions, and the search for the best one.
class Team {
public:
  explicit Team(ArrayRef<Losses> candidates) : candidates(candidates) {}

  /// Adds the candidate that helps most, unless none helps enough.
  bool recruit();
  /// Lets each member in turn compete for its place again.
  void swapMembers();
  size_t size() const { return members.size(); }
  size_t getBestMember(size_t bucket) const;

private:
  ArrayRef<Losses> candidates;
  SmallVector<size_t, kMaxSchedulesPerTable> members;
};
} // namespace

size_t Team::getBestMember(size_t bucket) const {
  return *llvm::min_element(members, [&](size_t x, size_t y) {
    return std::pair(candidates[x][bucket], x) <
           std::pair(candidates[y][bucket], y);
  });
}

bool Team::recruit() {
  Losses current(candidates.front().size(), INFINITY);
  if (!members.empty())
    for (auto [bucket, loss] : llvm::enumerate(current))
      loss = candidates[getBestMember(bucket)][bucket];
  auto getTotalWith = [&](const Losses &candidate) {
    double total = 0;
    for (auto [held, offered] : llvm::zip_equal(current, candidate))
      total += std::min(held, offered);
    return total;
  };

  std::optional<size_t> best;
  double bestTotal = getTotalWith(current) - kLeastGain;
  for (auto [position, candidate] : llvm::enumerate(candidates)) {
    if (double total = getTotalWith(candidate); total < bestTotal) {
      best = position;
      bestTotal = total;
    }
  }
  if (best)
    members.push_back(*best);
  return best.has_value();
}

void Team::swapMembers() {
  for (size_t turns = size(); turns > 0; --turns) {
    members.erase(members.begin());
    recruit();
  }
}

/// Fewer rows take longer only where they leave more of a single tile out of
/// range. The usual batches are judged as they are.
static double estimateInBucket(Problem &problem, RangeOfM bucket,
                               ScheduleAttr schedule) {
  problem.m = getTop(bucket);
  double time = estimateCost(problem, schedule).microseconds;
  if (problem.grouping || problem.routing || llvm::isPowerOf2_64(problem.m) ||
      problem.m > schedule.getTileM())
    return time;
  problem.m = bucket.first;
  return std::max(time, estimateCost(problem, schedule).microseconds);
}

static SmallVector<Losses> estimateLosses(Problem problem,
                                          ArrayRef<RangeOfM> buckets,
                                          ArrayRef<ScheduleAttr> schedules) {
  SmallVector<Losses> losses(schedules.size(), Losses(buckets.size()));
  for (auto [position, bucket] : llvm::enumerate(buckets)) {
    auto times = llvm::map_to_vector(
        schedules, [&, bucket = bucket](ScheduleAttr schedule) {
          return estimateInBucket(problem, bucket, schedule);
        });
    double best = *llvm::min_element(times), weight = getWeight(bucket);
    for (auto [time, loss] : llvm::zip_equal(times, losses)) {
      double regret = std::log(time / best);
      loss[position] = weight * regret * (1 + regret / kTolerableRegret);
    }
  }
  return losses;
}

ScheduleTable mlir::fp8gemm::tabulateSchedules(const Problem &problem) {
  return tabulateSchedules(problem, getBuckets(), kMaxSchedulesPerTable);
}

ScheduleTable mlir::fp8gemm::tabulateSchedules(const Problem &problem,
                                               ArrayRef<RangeOfM> buckets,
                                               size_t mostSchedules) {
  SmallVector<ScheduleAttr> schedules = enumerateSchedules(problem);
  SmallVector<Losses> losses = estimateLosses(problem, buckets, schedules);
  Team team(losses);
  for (int round = 0; round < kSwapRounds; ++round) {
    while (team.size() < mostSchedules && team.recruit())
      continue;
    team.swapMembers();
  }

  ScheduleTable table;
  for (auto [position, bucket] : llvm::enumerate(buckets))
    table.push_back({bucket, schedules[team.getBestMember(position)]});
  return table;
}

SmallVector<Candidate> mlir::fp8gemm::rankSchedules(const Problem &problem) {
  SmallVector<ScheduleAttr> schedules = enumerateSchedules(problem);
  // Ties go to the earlier one, as they do in a table.
  SmallVector<std::pair<double, size_t>> order;
  for (auto [position, schedule] : llvm::enumerate(schedules))
    order.emplace_back(estimateCost(problem, schedule).microseconds, position);
  llvm::sort(order);

  SmallVector<Candidate> candidates;
  for (size_t position : llvm::make_second_range(order))
    candidates.push_back(
        {schedules[position], estimateCost(problem, schedules[position])});
  return candidates;
}
