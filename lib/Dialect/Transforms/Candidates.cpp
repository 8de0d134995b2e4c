// The schedules that are worth considering for a problem. Tile, cluster and
// occupancy are searched; the other fields follow from those by rules.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/CostModel.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kMinStages = 3;
/// More stages than this hide no more latency.
constexpr int64_t kMaxStages = 16;
/// Tiles up to this area leave room for a second CTA on their SM.
constexpr int64_t kSmallTile = 64 * int64_t{128};

namespace {
struct Choice {
  int64_t getArea() const { return tileM * rowsOfB; }

  int64_t tileM = 0, rowsOfB = 0, consumers = 1;
  bool swap = false;
  int64_t clusterM = 1, clusterN = 1, splitK = 1, ctasPerSm = 1;
  bool streamB = false, skipEmpty = true, dynamic = false, halveTail = false;
  int64_t stages = kMinStages, unroll = 1, storeStages = 0;
};
} // namespace

static int64_t chooseBand(const Problem &problem, const Choice &choice) {
  // Down a column, the last of a group's tall tiles would keep falling to the
  // same CTAs, and those would finish early.
  if (problem.groupsRows() && choice.tileM == chip::kMaxBoxSide)
    return 1;
  // About the side of a wave of large tiles, so that a wave is square.
  constexpr int64_t kBandRows = 2048;
  return std::min<int64_t>(16, kBandRows * choice.clusterN /
                                   (choice.tileM * choice.clusterM));
}

static ScheduleAttr toSchedule(const Problem &problem, const Choice &choice) {
  return ScheduleAttr::get(
      problem.dType.getContext(), choice.tileM, choice.rowsOfB / problem.totals,
      choice.stages, choice.consumers, choice.clusterM, choice.clusterN,
      chooseBand(problem, choice), choice.unroll, choice.storeStages,
      choice.swap, choice.splitK, choice.ctasPerSm, choice.streamB,
      choice.skipEmpty, choice.dynamic, choice.halveTail);
}

static SmallVector<Choice> listTiles(const Problem &problem) {
  SmallVector<Choice> tiles;
  for (int64_t tileM : {8, 16, 24, 32, 48, 64})
    for (auto [rowsOfB, consumers] :
         {std::pair{64, 1}, {128, 1}, {128, 2}, {256, 2}})
      tiles.push_back({tileM, rowsOfB, consumers, /*swap=*/true});
  for (int64_t rowsOfB = 16; rowsOfB <= chip::kMaxBoxSide; rowsOfB += 16) {
    if (rowsOfB <= 128)
      tiles.push_back({64, rowsOfB, 1});
    if (rowsOfB % 32 == 0 && rowsOfB >= 64)
      tiles.push_back({64, rowsOfB, 2});
    tiles.append({{128, rowsOfB, 2}, {256, rowsOfB, 2}});
  }
  // Each total has its own part of B, of whole pieces.
  llvm::erase_if(tiles, [&](const Choice &tile) {
    return tile.swap && tile.rowsOfB % (problem.totals * chip::kMmaRows) != 0;
  });
  // A tile of a contiguous group must not reach into the next.
  if (problem.grouping &&
      problem.grouping.getKind() == GroupingKind::Contiguous)
    llvm::erase_if(tiles,
                   [](const Choice &tile) { return kBlock % tile.tileM != 0; });
  return tiles;
}

/// Splitting K pays only while it fills SMs that would be idle. `fast_accum` is
/// defined as one chain over all of K.
static bool canSplit(const Problem &problem, const Choice &choice) {
  int64_t fewestCtas =
      problem.groups * choice.splitK *
      llvm::divideCeilSigned(problem.n * problem.totals, choice.rowsOfB);
  return !problem.batchInvariant && !problem.fastAccum &&
         choice.getArea() <= kLargeTile &&
         problem.k >= 2 * kBlock * choice.splitK &&
         fewestCtas <= chip::kSmCount * choice.ctasPerSm;
}

/// Adds the ways of spreading `tile` over the chip.
static void addPlacements(const Problem &problem, Choice tile,
                          SmallVectorImpl<Choice> &choices) {
  // The GPU spreads CTAs over all its SMs, so a limit allows only one on each.
  // Two totals leave a second large CTA too few stages.
  int64_t mostCtas = problem.smLimit > 0 || tile.getArea() > kSmallTile ||
                             problem.totals * tile.consumers > 2
                         ? 1
                         : 4 - tile.consumers;
  for (int64_t ctasPerSm = 1; ctasPerSm <= mostCtas; ++ctasPerSm) {
    for (int64_t splitK : {1, 2, 3, 4, 6, 8}) {
      Choice choice = tile;
      choice.ctasPerSm = ctasPerSm;
      choice.splitK = splitK;
      if (splitK == 1 || canSplit(problem, choice))
        choices.push_back(choice);
    }
  }
  // Multicast the larger operand, unless that would pair different groups.
  if (!tile.swap && tile.tileM >= 128 && tile.getArea() >= kLargeTile) {
    bool sharesB = tile.rowsOfB >= tile.tileM && !problem.groupsRows();
    (sharesB ? tile.clusterM : tile.clusterN) = 2;
    if (sharesB ? tile.rowsOfB % (problem.totals * 2 * chip::kSwizzleRows) == 0
                : tile.tileM >= tile.rowsOfB)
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
  choice.streamB = choice.swap;
  addWith({});

  bool isAlone = choice.clusterM * choice.clusterN == 1;
  bool isWide =
      !choice.swap && choice.tileM >= 128 && choice.getArea() > kLargeTile;
  // Beside a large output, L2 would drop streamed rows before they are used.
  bool mayStream =
      !choice.swap && isAlone && choice.tileM <= 128 &&
      (problem.quantizes() || (!problem.groupsRows() && !problem.accumulate &&
                               choice.getArea() <= kLargeTile));
  if (mayStream)
    addWith({&Choice::streamB});
  bool halves = isWide && choice.splitK == 1 && canHalve(problem, choice);
  if (halves && !problem.groupsRows())
    addWith({&Choice::halveTail});
  if (!problem.groupsRows())
    return;

  if (isWide && choice.tileM == 128)
    addWith({&Choice::skipEmpty});
  // Claims scatter the tiles that share a part of B, which only tall ones can
  // afford.
  if (isAlone && choice.splitK == 1 && (choice.swap || choice.tileM == 128)) {
    if (halves)
      addWith({&Choice::dynamic, &Choice::halveTail});
    else
      addWith({&Choice::dynamic});
    if (mayStream)
      addWith({&Choice::dynamic, &Choice::streamB});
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

/// A few products in a body hide nearly all of the loop's own cost, and more
/// take long to compile. So would a remainder, for a large tile. A short loop
/// is better gone altogether.
static int64_t chooseUnroll(const Problem &problem, const Choice &choice,
                            const Partition &partition) {
  int64_t blocks = llvm::divideCeilSigned(problem.k, kBlock * choice.splitK);
  int64_t widest =
      problem.grouping || problem.bScaling.getRows() == 1 ? 64 : 128;
  int64_t products =
      choice.consumers == 2 && partition.pieceColumns <= widest ? 8 : 4;
  int64_t perBlock = partition.piecesPerConsumer * problem.totals;
  int64_t unroll = std::max<int64_t>(1, products / perBlock);
  if (choice.swap || (choice.consumers == 1 && choice.splitK > 1))
    return 1;
  if (problem.staticK && choice.splitK == 1)
    return blocks <= 4 && perBlock <= 2 ? blocks : std::gcd(blocks, unroll);
  return choice.getArea() <= kLargeTile && blocks >= 4 * unroll ? 2 : 1;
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
  choice.unroll = chooseUnroll(problem, choice, partition);

  // Room for the whole tile is worth more than another stage. A narrow share of
  // a split is stored sooner from the registers.
  bool isNarrowShare =
      choice.splitK > 1 && partition.pieceColumns < 16 * choice.splitK;
  if (problem.tmaCanStore && !choice.swap && !isNarrowShare) {
    choice.storeStages = partition.piecesPerConsumer;
    while (choice.storeStages > 0 && !fits())
      --choice.storeStages;
  }
  bool addressesElements =
      choice.storeStages == 0 || (problem.accumulate && !problem.dType.isF32());
  if (addressesElements && !partition.canAddressElements(draft))
    return {};

  auto counts = llvm::seq_inclusive(kMinStages, kMaxStages);
  choice.stages = *std::prev(llvm::partition_point(counts, [&](int64_t stages) {
    choice.stages = stages;
    return fits();
  }));
  // With one piece a block of K is soon done, and three do not cover a load.
  if (partition.piecesPerConsumer * problem.totals * choice.ctasPerSm == 1 &&
      choice.stages == kMinStages)
    return {};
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
