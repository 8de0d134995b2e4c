// The schedules that are worth considering for a problem.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/CostModel.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

/// More stages than this hide no more latency.
constexpr int64_t kMaxUsefulStages = 16;
constexpr int64_t kTileNStep = 16;

namespace {
/// The fields that are searched. The others follow from them.
struct Choice {
  int64_t tileM, tileN, consumers, clusterM, clusterN, storeStages;
};
} // namespace

static SmallVector<Choice> enumerateChoices(const Problem &problem) {
  SmallVector<std::pair<int64_t, int64_t>> clusters{{1, 1}, {1, 2}};
  if (!problem.groupsRows())
    clusters.emplace_back(2, 1);
  bool contiguous = problem.grouping &&
                    problem.grouping.getKind() == GroupingKind::Contiguous;
  int64_t maxTileM = contiguous ? kBlock : chip::kMaxBoxSide;
  SmallVector<int64_t> storeStages = problem.tmaCanStore
                                         ? SmallVector<int64_t>{1, 2}
                                         : SmallVector<int64_t>{0};

  SmallVector<Choice> choices;
  for (int64_t tileM = chip::kMmaRows; tileM <= maxTileM; tileM *= 2)
    for (int64_t tileN = kTileNStep; tileN <= chip::kMaxBoxSide;
         tileN += kTileNStep)
      for (int64_t consumers : {1, 2})
        for (auto [clusterM, clusterN] : clusters)
          for (int64_t stores : storeStages)
            choices.push_back(
                {tileM, tileN, consumers, clusterM, clusterN, stores});
  return choices;
}

/// The band that makes a wave of tiles square, which minimises what it loads.
static int64_t chooseBand(const Choice &choice) {
  int64_t waveElements = chip::kSmCount * choice.tileM * choice.tileN;
  auto side = static_cast<uint64_t>(std::sqrt(waveElements));
  return static_cast<int64_t>(llvm::bit_floor(
      std::max<uint64_t>(1, side / (choice.tileM * choice.clusterM))));
}

/// A remainder would double the code, so only a divisor of the trip count pays.
static int64_t chooseUnroll(const Problem &problem) {
  if (!problem.staticK || problem.groupsRows())
    return 1;
  return std::gcd(llvm::divideCeilSigned(problem.k, kBlock), int64_t{4});
}

/// With as many stages as fit, or null if too few do.
static ScheduleAttr complete(const Problem &problem, const Choice &choice) {
  auto withStages = [&](int64_t stages) {
    return ScheduleAttr::get(
        problem.dType.getContext(), choice.tileM, choice.tileN, stages,
        choice.consumers, choice.clusterM, choice.clusterN, chooseBand(choice),
        chooseUnroll(problem), choice.storeStages, false, 1, 1, false, true);
  };
  auto fits = [&](int64_t stages) {
    return !llvm::errorToBool(checkBudget(problem, withStages(stages)));
  };
  constexpr int64_t kLeast = 3;
  if (!fits(kLeast))
    return {};
  auto counts = llvm::seq_inclusive(kLeast, kMaxUsefulStages);
  return withStages(*std::prev(llvm::partition_point(counts, fits)));
}

SmallVector<ScheduleAttr>
mlir::fp8gemm::enumerateSchedules(const Problem &problem) {
  SmallVector<ScheduleAttr> schedules;
  for (const Choice &choice : enumerateChoices(problem))
    if (ScheduleAttr schedule = complete(problem, choice))
      schedules.push_back(schedule);
  return schedules;
}
