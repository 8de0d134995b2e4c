// An estimate of how long a schedule takes. The loop over K waits for the
// slowest of six things, and a launch, the first load and the last store come
// on top.
//
// The constants are fitted to timings on an H200, so as to rank schedules well;
// docs/performance.md has the method. Times are in cycles unless named
// otherwise, and a "row" is 128 bytes of an operand.

#include "fp8gemm/Schedule/CostModel.h"

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::divideCeilSigned;

constexpr double kCyclesPerMicrosecond = 1750;

// One consumer, from one product to its next.
constexpr double kProductLatency = 23.9;
constexpr double kPromotionPerColumn = 1.27;
constexpr double kReadPerScale = 4.35;
constexpr double kLoopOverhead = 72.2;
constexpr double kSecondConsumer = 13.6;
// Where the loaders look up each scale, for each row of the tile.
constexpr double kGatherPerScale = 9;

// These two are counted from the instructions, and not fitted. A consumer
// expands a block of packed weights in about 90, and promotes two columns in
// one.
constexpr double kUnpacking = 180;
constexpr double kIssuePerColumn = 0.5;

// The tensor cores. Their power and that of the loads lowers the clock, by less
// when some SMs are idle.
constexpr double kSharedPerRow = 1.32;
constexpr double kPowerSlowdown = 1.2;
constexpr double kPowerPerRow = 0.03;
constexpr double kBusiestSmWeight = 0.728;
constexpr double kStallPerRowScale = 0.113;
constexpr double kTensorStallPerScale = 4.73;

// Loads. TMA takes longer over a row that is out of range.
constexpr double kIngestPerRow = 1.56;
constexpr double kOutOfRangeWeight = 4.92;
constexpr double kL2PerRow = 2.04;
constexpr double kLoadLatency = 2.26e3;

// Device memory, which takes every SM to keep it busy.
constexpr double kStreamedOnce = 0.95;
constexpr double kStreamedAgain = 1.1;
constexpr double kOutputWeight = 0.9;
constexpr double kSplitSharedBWeight = 0.832;
constexpr double kIdleSmWeight = 0.191;

// Groups. Tiles of uneven cost drift apart, and then no longer meet in L2 if a
// group's B is large.
constexpr double kDriftWeight = 1.35;
constexpr double kClaimedDriftWeight = 0.824;
constexpr double kDriftBytes = 32e6;
// Over many waves in a fixed order, some CTAs get less work, or less of the
// memory's bandwidth, than others.
constexpr double kUnevenPiecesLoss = 0.0251;
constexpr double kUnevenSpeedsLoss = 0.03;
constexpr double kHoleWeight = 2.32;
constexpr double kEmptyPieceWeight = 0.2;
// How much experts differ in popularity, as a share of the mean.
constexpr double kSkew = 0.45;
// In a fixed order, an expert layer's CTAs drift apart while they wait to
// store, and device memory then sees their rows in pieces.
constexpr double kScatteredStoresLoss = 0.5;

// Once for a launch.
constexpr double kLaunchMicroseconds = 1.5;
constexpr double kMulticastMicroseconds = 1;
// A large tile that gathers its rows has a launch before it sort the scales.
constexpr double kSortScalesMicroseconds = 4;
constexpr double kFirstLoadPerRow = 7.58;
// Half a tile, in time over a whole one.
constexpr double kHalfTile = 0.63;
constexpr double kHalvingLoss = 0.00764;

// Once for a tile.
constexpr double kTileOverhead = 150;
constexpr double kClaim = 434;
constexpr double kStagedStorePerColumn = 0.0438;
constexpr double kStoreStallPerColumn = 2.2;
constexpr double kStorePerPanel = 60.1;
constexpr double kDirectStorePerColumn = 46.3;
constexpr double kExchangeMicroseconds = 0.247;
constexpr double kSendPerChunk = 1.1;

namespace {
/// How a schedule covers the rows of one group.
struct RowCover {
  static RowCover get(const Problem &problem, ScheduleAttr schedule);

  double tiles = 0;
  /// The share of the tiles' pieces that are computed.
  double live = 1;
  /// The share of the tiles' places that are passed over as padding.
  double holes = 0;
  /// Per tile.
  double rowsOutOfRange = 0;
};

/// How the CTAs of all tiles fall on the SMs.
struct Occupancy {
  static Occupancy get(const Problem &problem, ScheduleAttr schedule,
                       double rowTiles);

  /// Tiles that one CTA does in turn.
  double waves = 0;
  /// Tiles for the busiest SM, and for the average one.
  double busiest = 0, average = 0;
};
} // namespace

/// Equally likely numbers of rows in a group.
static SmallVector<int64_t, 12> sampleGroupSizes(const Problem &problem) {
  SmallVector<int64_t, 12> sizes;
  if (!problem.routing) {
    for (int64_t twentieths : {15, 17, 19, 21, 23, 25})
      sizes.push_back(problem.m * twentieths / 20);
    return sizes;
  }
  // Chance spreads the sizes, and so does the experts' popularity. These are
  // the quantiles of a log-normal distribution with both.
  double variance = std::log1p(1.0 / problem.m + kSkew * kSkew);
  for (double deviation : {0.105, 0.319, 0.549, 0.812, 1.150, 1.732})
    for (double side : {-deviation, deviation})
      sizes.push_back(std::llround(
          problem.m * std::exp(side * std::sqrt(variance) - variance / 2)));
  return sizes;
}

RowCover RowCover::get(const Problem &problem, ScheduleAttr schedule) {
  int64_t height = schedule.getTileM(), cluster = schedule.getClusterM();
  RowCover cover;
  if (!problem.groupsRows()) {
    int64_t tiles = divideCeilSigned(problem.m, height * cluster) * cluster;
    cover.tiles = tiles;
    cover.rowsOutOfRange = (tiles * height - problem.m) / cover.tiles;
    return cover;
  }

  SmallVector<int64_t, 12> sizes = sampleGroupSizes(problem);
  auto getMeanRowsInMultiplesOf = [&](int64_t unit) {
    double rows = 0;
    for (int64_t size : sizes)
      rows += divideCeilSigned(std::max<int64_t>(1, size), unit) * unit;
    return rows / sizes.size();
  };
  double covered = getMeanRowsInMultiplesOf(height);
  cover.tiles = covered / height;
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

  // Where the number of tiles is uncertain, so is how full the last wave is.
  auto roundUp = [&](double count) {
    bool halves = schedule.getHalveTail();
    if (problem.groupsRows() && rowTiles > 1)
      return std::max(1.0,
                      count + (halves ? 0.25 : 0.45) *
                                  std::min(1.0, count * count * count * count));
    double last = count - std::floor(count);
    return halves && last > 0 && last <= 0.5 ? count - last + kHalfTile
                                             : std::ceil(count);
  };
  double waves = roundUp(ctas / (std::max<int64_t>(1, clusters) * size));
  return {waves, perSm == 1 ? waves : roundUp(ctas / usable), ctas / sms};
}

/// From the end of a tile's K loop until its consumers can start the next.
static double estimateEpilogue(const Problem &problem, ScheduleAttr schedule,
                               const Partition &partition,
                               const Occupancy &occupancy) {
  double pieces = partition.piecesPerConsumer;
  int64_t splits = schedule.getSplitK();
  int64_t columns = getShareColumns(partition.pieceColumns, splits);
  int64_t elementBytes = problem.dType.getIntOrFloatBitWidth() / 8;

  double store = columns * kDirectStorePerColumn;
  if (schedule.getStoreStages() > 0) {
    int64_t rowBytes = columns * elementBytes;
    int64_t panels = rowBytes / chip::getWidestSwizzle(rowBytes);
    double stall =
        schedule.getStoreStages() < pieces ? kStoreStallPerColumn : 0;
    store = rowBytes / 2.0 * (kStagedStorePerColumn + stall) +
            panels * kStorePerPanel;
  }
  double exchange = 0;
  if (splits > 1) {
    double senders =
        schedule.getConsumers() *
        std::min<double>(schedule.getCtasPerSm(), occupancy.busiest);
    double chunks = (splits - 1.0) * problem.totals * columns * chip::kMmaRows *
                    sizeof(float) / chip::kChunkBytes;
    exchange = kExchangeMicroseconds * kCyclesPerMicrosecond +
               senders * chunks * kSendPerChunk;
  }
  // Over many short tiles, the loader is far enough ahead to hide its claims.
  bool hidesClaims = problem.routing && !schedule.getSwap();
  return kTileOverhead + (schedule.getDynamic() && !hidesClaims ? kClaim : 0) +
         pieces * (store + exchange);
}

static double estimateDram(const Problem &problem, ScheduleAttr schedule,
                           const RowCover &cover, const Occupancy &occupancy) {
  double reads = 1 + kIdleSmWeight * (1 - std::min(1.0, occupancy.average));
  // Under a split, tiles above one another share B poorly.
  if (cover.tiles > 1 && schedule.getSplitK() > 1)
    reads += kSplitSharedBWeight;
  if (schedule.getStreamB())
    reads *=
        cover.tiles > 1 && occupancy.waves > 1 ? kStreamedAgain : kStreamedOnce;
  double m = problem.m, n = problem.n, k = problem.k;
  double output = m * n * problem.dType.getIntOrFloatBitWidth() / 8 *
                  (problem.accumulate ? 2 : 1);
  double bytes = problem.groups *
                 (n * problem.totals * k * problem.getBytesPerWeight() * reads +
                  m * k + output * kOutputWeight);
  return bytes / (problem.bandwidth / 1e3) / 1e6 * kCyclesPerMicrosecond;
}

static double estimateUnevenness(const Problem &problem, ScheduleAttr schedule,
                                 const RowCover &cover, double waves) {
  double largeness =
      std::min(1.0, problem.n * problem.totals / kDriftBytes * problem.k);
  double drift = cover.tiles > 1 ? (1 - cover.live) * largeness : 0;
  double loss =
      cover.holes * kHoleWeight + (schedule.getHalveTail() ? kHalvingLoss : 0);
  if (schedule.getDynamic())
    return 1 + loss + drift * kClaimedDriftWeight;
  double imbalance = (cover.live < 1 ? kUnevenPiecesLoss : 0) +
                     (cover.tiles <= 1 ? kUnevenSpeedsLoss : 0);
  if (problem.routing && problem.groupsRows()) {
    double stored = problem.m * problem.dType.getIntOrFloatBitWidth() / 8.0;
    imbalance +=
        kScatteredStoresLoss * stored / (stored + problem.k * problem.totals);
  }
  return 1 + loss + drift * kDriftWeight +
         imbalance * (1 - 1 / std::max(1.0, waves));
}

/// From tokens to the groups that they keep busy, and the rows of each.
static Problem toLiveGroups(Problem problem, const Routing &routing,
                            int64_t splits) {
  double tokens = problem.m, experts = problem.groups;
  double chance = static_cast<double>(routing.choices) / routing.totalExperts;
  auto atLeastOne = [](double count) {
    return std::max<int64_t>(1, std::llround(count));
  };
  if (routing.path == ExpertPath::Sorted) {
    double live = 1 - std::pow(1 - std::min(1.0, chance), tokens);
    problem.groups = atLeastOne(experts * live);
    problem.m = atLeastOne(tokens * chance / live);
    return problem;
  }
  problem.m = 1;
  problem.groups =
      atLeastOne(routing.sumsChoices ? tokens : tokens * chance * experts);
  if (routing.sumsChoices)
    problem.k *=
        divideCeilSigned(atLeastOne(chance * experts), splits) * splits;
  return problem;
}

static Cost estimateKernel(const Problem &problem, ScheduleAttr schedule) {
  Partition partition =
      llvm::cantFail(Partition::get(schedule, problem.totals));
  RowCover cover = RowCover::get(problem, schedule);
  Occupancy occupancy = Occupancy::get(problem, schedule, cover.tiles);
  auto [waves, busiest, average] = occupancy;

  double blocks =
      divideCeilSigned(problem.k, kPromotionDepth * schedule.getSplitK());
  double width = partition.pieceColumns;
  double scales = countColumnScales(problem, schedule, partition);
  double pieces = partition.piecesPerConsumer * problem.totals *
                  (cover.live + (1 - cover.live) * kEmptyPieceWeight);
  // A narrow product waits for its operands, rather than for the multipliers.
  double product =
      std::max(2 * width, (chip::kMmaRows + width) * kSharedPerRow);
  double rowsOfA = schedule.getTileM() * cover.live,
         rowsOfB =
             schedule.getTileN() * problem.totals * problem.getBytesPerWeight();
  double promotions = problem.countProducts();
  double unpacking = problem.packing ? kUnpacking : 0;
  double epilogue = estimateEpilogue(problem, schedule, partition, occupancy);
  double betweenTiles = (waves - 1) * epilogue;

  double consumerStep =
      pieces * (product + promotions * kProductLatency +
                promotions * width * kPromotionPerColumn +
                promotions * scales * kReadPerScale + unpacking) +
      kLoopOverhead / schedule.getUnroll() +
      (problem.gathersA && !sparesConsumers(schedule)
           ? rowsOfA * kGatherPerScale
           : 0) +
      (schedule.getConsumers() - 1) * kSecondConsumer;
  double tensorStep =
      pieces * schedule.getConsumers() *
      (std::max(product * kPowerSlowdown,
                unpacking + promotions * width * kIssuePerColumn) +
       promotions * scales * kTensorStallPerScale);
  double tensorTiles =
      kBusiestSmWeight * busiest + (1 - kBusiestSmWeight) * average;
  double rowsFromL2 =
      average * blocks *
      (rowsOfA / schedule.getClusterN() + rowsOfB / schedule.getClusterM());
  const std::pair<double, StringRef> limits[] = {
      {waves * blocks * consumerStep + betweenTiles, "a consumer's latency"},
      {tensorTiles * blocks * tensorStep + rowsFromL2 * kPowerPerRow +
           average * blocks * schedule.getTileM() * kStallPerRowScale +
           betweenTiles / schedule.getCtasPerSm(),
       "the tensor cores"},
      {busiest * blocks * kIngestPerRow *
           (rowsOfA + rowsOfB + cover.rowsOutOfRange * kOutOfRangeWeight),
       "an SM's loads"},
      {rowsFromL2 * kL2PerRow, "the L2 cache"},
      {waves * blocks * kLoadLatency / schedule.getStages(),
       "the latency of loads"},
      {estimateDram(problem, schedule, cover, occupancy), "device memory"}};

  // Limits that are close slow each other down, so take their 6-norm.
  double sum = 0;
  for (auto [cycles, name] : limits) {
    double square = cycles * cycles;
    sum += square * square * square;
  }
  double loop = std::cbrt(std::sqrt(sum)) *
                estimateUnevenness(problem, schedule, cover, waves);
  double firstLoad = (schedule.getTileM() + rowsOfB) * kFirstLoadPerRow;
  return {kLaunchMicroseconds +
              (schedule.multicasts() ? kMulticastMicroseconds : 0) +
              (firstLoad + loop + epilogue) / kCyclesPerMicrosecond,
          waves, llvm::max_element(limits, llvm::less_first())->second};
}

Cost mlir::fp8gemm::estimateCost(const Problem &problem,
                                 ScheduleAttr schedule) {
  if (!problem.routing)
    return estimateKernel(problem, schedule);
  Cost cost = estimateKernel(
      toLiveGroups(problem, *problem.routing, schedule.getSplitK()), schedule);
  if (problem.gathersA && sparesConsumers(schedule))
    cost.microseconds += kSortScalesMicroseconds;
  return cost;
}
