// The schedules that are worth considering for a problem. Tile, cluster and
// occupancy are searched; the other fields follow from those by rules.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Schedule/CostModel.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kMinStages = 3;
/// Tiles up to this area leave room for a second CTA on their SM.
constexpr int64_t kSmallTile = 64 * int64_t{128};

namespace {
/// Its `tile_n` and `band` are left to `toSchedule`.
struct Choice : ScheduleAttr::Fields {
  Choice(int64_t rowsOfA, int64_t rowsOfB, int64_t consumerCount,
         bool isSwapped = false)
      : rowsOfB(rowsOfB) {
    tile_m = rowsOfA;
    stages = kMinStages;
    consumers = consumerCount;
    swap = isSwapped;
  }
  int64_t getArea() const { return tile_m * rowsOfB; }

  int64_t rowsOfB;
};
} // namespace

static int64_t chooseBand(const Problem &problem, const Choice &choice) {
  // Tokens that chose the same expert then load it together, and share it in
  // L2.
  constexpr int64_t kAllRows = 1024;
  if (problem.isDirect())
    return kAllRows;
  // Down a column, the last of a group's tall tiles would keep falling to the
  // same CTAs, and those would finish early.
  if (problem.groupsRows() && choice.tile_m == chip::kMaxBoxSide)
    return 1;
  // A band's edge would cut through contiguous groups, whose B is then loaded
  // twice. Claimed row by row, a few rows of tiles still run together.
  constexpr int64_t kLeastRowsInWave = 4;
  if (choice.dynamic &&
      problem.grouping.getKind() == GroupingKind::Contiguous &&
      llvm::divideCeilSigned(problem.n, choice.tile_n) * kLeastRowsInWave <=
          problem.smCount)
    return 1;
  // About the side of a wave of large tiles, so that a wave is square.
  constexpr int64_t kBandRows = 2048;
  return std::min<int64_t>(16, kBandRows * choice.cluster_n /
                                   (choice.tile_m * choice.cluster_m));
}

static ScheduleAttr toSchedule(const Problem &problem, Choice choice) {
  choice.tile_n = choice.rowsOfB / problem.totals;
  choice.band = chooseBand(problem, choice);
  return ScheduleAttr::get(problem.dType.getContext(), choice);
}

static SmallVector<Choice, 0> listTiles(const Problem &problem) {
  SmallVector<Choice, 0> tiles;
  SmallVector<int64_t> swappedHeights{8, 16, 24, 32, 48, 64};
  // Packed weights have only swapped tiles, which must then serve any M. Those
  // also suit narrow scales for each row of B, of which a thread then has two.
  if (problem.packing ||
      (problem.bScaling.getRows() == 1 && problem.countProducts() > 1))
    swappedHeights.append({80, 96, 112, 128, 144, 160, 176, 192});
  for (int64_t tileM : swappedHeights)
    for (auto [rowsOfB, consumers] :
         {std::pair{64, 1}, {128, 1}, {128, 2}, {256, 2}})
      tiles.push_back({tileM, rowsOfB, consumers, /*isSwapped=*/true});
  for (int64_t rowsOfB = 16; rowsOfB <= chip::kMaxBoxSide; rowsOfB += 16) {
    if (rowsOfB <= 128)
      tiles.push_back({64, rowsOfB, 1});
    if (rowsOfB % 32 == 0 && rowsOfB >= 64)
      tiles.push_back({64, rowsOfB, 2});
    tiles.append({{128, rowsOfB, 2}, {256, rowsOfB, 2}});
  }
  // Each accumulator has its own part of B, of whole pieces.
  llvm::erase_if(tiles, [&](const Choice &tile) {
    return tile.swap && tile.rowsOfB % (problem.totals * chip::kMmaRows) != 0;
  });
  // A tile of a contiguous group must not reach into the next.
  if (problem.grouping &&
      problem.grouping.getKind() == GroupingKind::Contiguous)
    llvm::erase_if(tiles, [](const Choice &tile) {
      return kContiguousAlignment % tile.tile_m != 0;
    });
  return tiles;
}

/// Splitting K pays only while it fills SMs that would be idle. `fast_accum` is
/// defined as one chain over all of K.
static bool canSplit(const Problem &problem, const Choice &choice) {
  int64_t fewestGroups = problem.groups;
  bool hasParts = problem.k >= 2 * kPromotionDepth * choice.split_k;
  if (const std::optional<Routing> &routing = problem.routing) {
    // One token leaves most experts idle.
    fewestGroups = std::max<int64_t>(1, problem.groups * routing->choices /
                                            routing->totalExperts);
    if (routing->sumsChoices) {
      fewestGroups = 1;
      hasParts = routing->choices >= choice.split_k;
    }
  }
  int64_t fewestCtas =
      fewestGroups * choice.split_k *
      llvm::divideCeilSigned(problem.n * problem.totals, choice.rowsOfB);
  return !problem.batchInvariant && !problem.fastAccum &&
         choice.getArea() <= kLargeTile && hasParts &&
         fewestCtas <= problem.smCount * choice.ctas_per_sm;
}

/// Adds the ways of spreading `tile` over the chip.
static void addPlacements(const Problem &problem, Choice tile,
                          SmallVectorImpl<Choice> &choices) {
  // The GPU spreads CTAs over all its SMs, so a limit allows only one on each.
  // Two accumulators leave a second large CTA too few stages.
  int64_t mostCtas = problem.smLimit > 0 || tile.getArea() > kSmallTile ||
                             problem.totals * tile.consumers > 2
                         ? 1
                         : 4 - tile.consumers;
  for (int64_t ctasPerSm = 1; ctasPerSm <= mostCtas; ++ctasPerSm) {
    for (int64_t splitK : {1, 2, 3, 4, 6, 8}) {
      Choice choice = tile;
      choice.ctas_per_sm = ctasPerSm;
      choice.split_k = splitK;
      if (splitK == 1 || canSplit(problem, choice))
        choices.push_back(choice);
    }
  }
  // Multicast the larger operand, unless that would pair different groups.
  if (!tile.swap && tile.tile_m >= 128 && tile.getArea() >= kLargeTile &&
      !problem.gathersA) {
    bool sharesB = tile.rowsOfB >= tile.tile_m && !problem.groupsRows();
    (sharesB ? tile.cluster_m : tile.cluster_n) = 2;
    if (sharesB ? tile.rowsOfB % (problem.totals * 2 * chip::kSwizzleRows) == 0
                : tile.tile_m >= tile.rowsOfB)
      choices.push_back(tile);
  }
}

/// Half of the tile must still have a piece for each consumer.
static bool canHalve(const Problem &problem, const Choice &choice) {
  std::optional<Partition> partition = llvm::expectedToOptional(
      Partition::get(toSchedule(problem, choice), problem.totals));
  return partition && partition->piecesPerConsumer > 1;
}

/// Adds `choice` with each way of loading and dealing out tiles that may suit
/// it.
static void addVariants(const Problem &problem, Choice choice,
                        SmallVectorImpl<Choice> &choices) {
  auto addWith = [&](std::initializer_list<bool Choice::*> flipped) {
    Choice &variant = choices.emplace_back(choice);
    for (bool Choice::*flag : flipped)
      variant.*flag = !(variant.*flag);
  };
  // A block of packed weights is half a cache line, and a streamed line may be
  // gone before the next block. That shows only when many are in flight.
  choice.stream_b = choice.swap && !(problem.packing && problem.groupsRows());
  addWith({});

  bool isAlone = choice.cluster_m * choice.cluster_n == 1;
  bool isWide =
      !choice.swap && choice.tile_m >= 128 && choice.getArea() > kLargeTile;
  // Beside a large output, L2 would drop streamed rows before they are used.
  bool mayStream =
      !choice.swap && isAlone && choice.tile_m <= 128 &&
      (problem.quantizes() || (!problem.groupsRows() && !problem.accumulate &&
                               choice.getArea() <= kLargeTile));
  if (mayStream)
    addWith({&Choice::stream_b});
  bool halves = isWide && choice.split_k == 1 && canHalve(problem, choice);
  if (halves)
    addWith({&Choice::halve_tail});
  if (!problem.groupsRows())
    return;

  if (isWide && choice.tile_m == 128)
    addWith({&Choice::skip_empty});
  // Claims scatter the tiles that share a part of B, which only tall ones can
  // afford.
  if (isAlone && choice.split_k == 1 && (choice.swap || choice.tile_m == 128)) {
    if (halves)
      addWith({&Choice::dynamic, &Choice::halve_tail});
    else
      addWith({&Choice::dynamic});
    if (mayStream)
      addWith({&Choice::dynamic, &Choice::stream_b});
  }
}

static SmallVector<Choice, 0> listChoices(const Problem &problem) {
  SmallVector<Choice, 0> placed, choices;
  for (const Choice &tile : listTiles(problem))
    addPlacements(problem, tile, placed);
  for (const Choice &choice : placed)
    addVariants(problem, choice, choices);
  return choices;
}

/// A pipeline of products runs empty at the end of the loop's body, and in each
/// block of the remainder. This is the unrolling for which it does so least.
static int64_t choosePipelinedUnroll(const Problem &problem, int64_t splits,
                                     int64_t perBlock) {
  int64_t most = std::max<int64_t>(1, (problem.staticK ? 8 : 4) / perBlock);
  if (!problem.staticK)
    return most;
  int64_t blocks = llvm::divideCeilSigned(problem.k, kPromotionDepth);
  auto countEnds = [&](int64_t unroll) {
    int64_t ends = 0;
    for (int64_t own : {blocks / splits, (blocks + splits - 1) / splits})
      ends = std::max(ends, own / unroll + own % unroll);
    return ends;
  };
  int64_t best = 1;
  for (int64_t unroll = 2; unroll <= most; ++unroll)
    if (countEnds(unroll) < countEnds(best))
      best = unroll;
  return best;
}

/// A few products in a body hide nearly all of the loop's own cost, and more
/// take long to compile. So would a remainder, for a large tile. A short loop
/// is better gone altogether.
static int64_t chooseUnroll(const Problem &problem, const Choice &choice,
                            const Partition &partition) {
  int64_t blocks =
      llvm::divideCeilSigned(problem.k, kPromotionDepth * choice.split_k);
  bool hasMetadata =
      problem.grouping && problem.grouping.getRules().hasMetadata();
  int64_t widest = hasMetadata || problem.bScaling.getRows() == 1 ? 64 : 128;
  int64_t products =
      choice.consumers == 2 && partition.pieceColumns <= widest ? 8 : 4;
  int64_t perBlock =
      partition.piecesPerConsumer * problem.totals * problem.countProducts();
  int64_t unroll = std::max<int64_t>(1, products / perBlock);
  // Swapped tiles of groups only wait for their weights.
  if (partition.pipelines(problem, toSchedule(problem, choice)) &&
      !(choice.swap && (problem.groupsRows() || problem.routing)))
    return choosePipelinedUnroll(problem, choice.split_k, perBlock);
  // INT4 takes long to expand, which can then start in the block before. That
  // needs registers to spare: narrow pieces, or one product and no groups.
  if (problem.packing && !problem.foldsScales() && choice.split_k == 1 &&
      (partition.countOverlapped(problem, toSchedule(problem, choice)) == 4 ||
       (perBlock == 1 && choice.consumers == 2 && !hasMetadata)))
    return 2;
  if (choice.swap || (choice.consumers == 1 && choice.split_k > 1))
    return 1;
  if (problem.staticK && choice.split_k == 1)
    return blocks <= 4 && perBlock <= 2 ? blocks : std::gcd(blocks, unroll);
  return choice.getArea() <= kLargeTile && blocks >= 4 * unroll ? 2 : 1;
}

/// Eight stages of 64 rows of weights hide the latency of device memory, and
/// with more in flight it is slower.
static int64_t getMostStages(const Problem &problem, const Choice &choice) {
  bool hasSmallBlocks = choice.rowsOfB < 64 || problem.keepsConsumersBusy();
  // The direct path's kernels are so short that setting up more would show.
  return hasSmallBlocks && !problem.isDirect() ? 16 : 8;
}

/// With as many stages as fit, or null if too few do.
static ScheduleAttr complete(const Problem &problem, Choice choice) {
  auto fits = [&] {
    return !llvm::errorToBool(
        checkBudget(problem, toSchedule(problem, choice)));
  };
  ScheduleAttr draft = toSchedule(problem, choice);
  if ((problem.smLimit > 0 && draft.getClusterSize() > problem.smLimit) ||
      !fits())
    return {};
  Partition partition = llvm::cantFail(Partition::get(draft, problem.totals));

  // Room for the whole tile is worth more than another stage. A narrow slice of
  // a split is stored sooner from the registers.
  bool isNarrowSlice =
      choice.split_k > 1 && partition.pieceColumns < 16 * choice.split_k;
  // So are the few rows of a short swapped tile. A taller one repays the
  // storers only where the consumers are the limit.
  bool suitsTma = !choice.swap ||
                  (problem.keepsConsumersBusy() && problem.dType.isFloat(16) &&
                   partition.pieceColumns >= 32 * choice.split_k);
  if (problem.tmaCanStore && suitsTma && !isNarrowSlice) {
    choice.store_stages = partition.piecesPerConsumer;
    while (choice.store_stages > 0 && !fits())
      --choice.store_stages;
  }
  if (problem.addressesElements(toSchedule(problem, choice)) &&
      !partition.canAddressElements(draft))
    return {};

  auto counts = llvm::seq_inclusive(kMinStages, getMostStages(problem, choice));
  choice.stages = *std::prev(llvm::partition_point(counts, [&](int64_t stages) {
    choice.stages = stages;
    return fits();
  }));
  // With one piece a block of K is soon done, and three do not cover a load.
  // Nor do they for a swapped tile of FP8, which does little but wait for
  // loads.
  if (choice.stages == kMinStages &&
      (partition.piecesPerConsumer * problem.totals * choice.ctas_per_sm == 1 ||
       (choice.swap && !problem.keepsConsumersBusy())))
    return {};
  choice.unroll = chooseUnroll(problem, choice, partition);
  return toSchedule(problem, choice);
}

SmallVector<ScheduleAttr>
mlir::fp8gemm::enumerateSchedules(const Problem &problem) {
  SmallVector<ScheduleAttr> schedules;
  for (const Choice &choice : listChoices(problem))
    if (ScheduleAttr schedule = complete(problem, choice))
      schedules.push_back(schedule);
  return schedules;
}
