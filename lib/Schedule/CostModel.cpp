// An estimate of how long a schedule takes. The loop over K waits for the
// slowest of seven things, and a launch, the first load and the last store come
// on top.
//
// The constants, in CostConstants.def, are fitted so as to rank schedules well.
// docs/tuning.md has the method.

#include "fp8gemm/Schedule/CostModel.h"

#include "CostConstants.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::divideCeilSigned;

constexpr double kCyclesPerMicrosecond = 1750;

namespace {
/// How a schedule covers the rows of one group.
struct RowCover {
  static RowCover get(const Problem &problem, ScheduleAttr schedule,
                      const CostConstants &constants);

  double tiles = 0;
  /// The share of the tiles' pieces that are computed.
  double live = 1;
  /// The share of the tiles' places that are passed over as padding.
  double holes = 0;
  /// Per tile.
  double rowsOutOfRange = 0;
};

/// One piece's product and promotion, for one block of K.
struct PieceCost {
  static PieceCost get(const Problem &problem, ScheduleAttr schedule,
                       const Partition &partition,
                       const CostConstants &constants);

  /// How long its consumer takes, and how long it keeps the SM from others.
  double latency = 0, occupation = 0;
};

/// How the CTAs of all tiles fall on the SMs.
struct Occupancy {
  static Occupancy get(const Problem &problem, ScheduleAttr schedule,
                       double rowTiles, const CostConstants &constants);

  /// Tiles that one CTA does in turn.
  double waves = 0;
  /// Tiles for the busiest SM, and for the average one.
  double busiest = 0, average = 0;
};
} // namespace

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
                       const CostConstants &constants) {
  int64_t height = schedule.getTileM(), cluster = schedule.getClusterM();
  RowCover cover;
  if (!problem.groupsRows()) {
    int64_t tiles = divideCeilSigned(problem.m, height * cluster) * cluster;
    cover.tiles = tiles;
    cover.rowsOutOfRange = (tiles * height - problem.m) / cover.tiles;
    return cover;
  }

  SmallVector<int64_t, 12> sizes = sampleGroupSizes(problem, constants.skew);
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
                         double rowTiles, const CostConstants &constants) {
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
    return halves && last > 0 && last <= 0.5 ? count - last + constants.halfTile
                                             : std::ceil(count);
  };
  double waves = roundUp(ctas / (std::max<int64_t>(1, clusters) * size));
  return {waves, perSm == 1 ? waves : roundUp(ctas / usable), ctas / sms};
}

PieceCost PieceCost::get(const Problem &problem, ScheduleAttr schedule,
                         const Partition &partition,
                         const CostConstants &constants) {
  double width = partition.pieceColumns;
  double scales = countColumnScales(problem, schedule, partition);
  // A narrow product waits for its operands, rather than for the multipliers.
  double product =
      std::max(2 * width, (chip::kMmaRows + width) * constants.sharedPerRow);
  if (!problem.keepsConsumersBusy())
    return {product + constants.productLatency +
                width * constants.promotionPerColumn +
                scales * constants.readPerScale,
            product * constants.powerSlowdown +
                scales * constants.tensorStallPerScale};

  // Here the consumers' instructions count for more than the tensor cores do.
  double promotions = problem.countProducts();
  double waits = promotions / partition.countOverlapped(problem, schedule);
  double instructions = promotions * (constants.promotionOverhead +
                                      width * constants.issuePerColumn +
                                      scales * constants.issuePerScale);
  if (problem.packing) {
    product = 2 * width;
    instructions +=
        problem.foldsScales() ? constants.unpackMxfp4 : constants.unpackInt4;
  }
  return {product + instructions * constants.loneIssueShare +
              waits * constants.waitLatency,
          product * constants.busyTensorShare + instructions +
              waits * constants.issuePerWait +
              constants.issuePerBlock /
                  (partition.piecesPerConsumer * problem.totals *
                   schedule.getConsumers())};
}

/// From the end of a tile's K loop until its consumers can start the next.
static double estimateEpilogue(const Problem &problem, ScheduleAttr schedule,
                               const Partition &partition,
                               const Occupancy &occupancy,
                               const CostConstants &constants) {
  double pieces = partition.piecesPerConsumer;
  int64_t splits = schedule.getSplitK();
  int64_t columns = getShareColumns(partition.pieceColumns, splits);
  int64_t elementBytes = problem.dType.getIntOrFloatBitWidth() / 8;

  double store = columns * constants.directStorePerColumn;
  if (schedule.getStoreStages() > 0) {
    int64_t rowBytes = columns * elementBytes;
    int64_t panels =
        schedule.getSwap() ? 1 : rowBytes / chip::getWidestSwizzle(rowBytes);
    double stall =
        schedule.getStoreStages() < pieces ? constants.storeStallPerColumn : 0;
    store = rowBytes / 2.0 * (constants.stagedStorePerColumn + stall) +
            panels * constants.storePerPanel;
  }
  double exchange = 0;
  if (splits > 1) {
    double senders =
        schedule.getConsumers() *
        std::min<double>(schedule.getCtasPerSm(), occupancy.busiest);
    double chunks = (splits - 1.0) * problem.totals * columns * chip::kMmaRows *
                    sizeof(float) / chip::kChunkBytes;
    exchange = constants.exchangeMicroseconds * kCyclesPerMicrosecond +
               senders * chunks * constants.sendPerChunk;
  }
  // Over many short tiles, the loader is far enough ahead to hide its claims.
  bool hidesClaims = problem.routing && !schedule.getSwap();
  return constants.tileOverhead +
         (schedule.getDynamic() && !hidesClaims ? constants.claim : 0) +
         pieces * (store + exchange);
}

static double estimateDram(const Problem &problem, ScheduleAttr schedule,
                           const RowCover &cover, const Occupancy &occupancy,
                           const CostConstants &constants) {
  double reads =
      1 + constants.idleSmWeight * (1 - std::min(1.0, occupancy.average));
  // Under a split, tiles above one another share B poorly.
  if (cover.tiles > 1 && schedule.getSplitK() > 1)
    reads += constants.splitSharedBWeight;
  if (schedule.getStreamB())
    reads *= cover.tiles > 1 && occupancy.waves > 1 ? constants.streamedAgain
                                                    : constants.streamedOnce;
  // L1 holds the exponents of about 128 rows. Those of more are read again.
  if (problem.readsExponentWords(TilePart::B, schedule)) {
    double rows = schedule.getTileN() * problem.totals *
                  std::min<double>(schedule.getCtasPerSm(), occupancy.busiest);
    reads += constants.rereadExponentsWeight * std::max(0.0, rows / 128 - 1);
  }
  double m = problem.m, n = problem.n, k = problem.k;
  double output = m * n * problem.dType.getIntOrFloatBitWidth() / 8 *
                  (problem.accumulate ? 2 : 1);
  double bytes = problem.groups *
                 (n * problem.totals * k * problem.getBytesPerWeight() * reads +
                  m * k + output * constants.outputWeight);
  // The losses of uneven FP8 groups are fitted at one bandwidth. At another
  // they rank schedules worse than they do if the card is ignored.
  bool ignoresCard =
      problem.groupsRows() && !problem.routing && !problem.keepsConsumersBusy();
  int64_t bandwidth = ignoresCard ? chip::kBandwidth : problem.bandwidth;
  return bytes / (bandwidth / 1e3) / 1e6 * kCyclesPerMicrosecond;
}

static double estimateUnevenness(const Problem &problem, ScheduleAttr schedule,
                                 const RowCover &cover, double waves,
                                 const CostConstants &constants) {
  double largeness = std::min(1.0, problem.n * problem.totals /
                                       constants.driftBytes * problem.k);
  double drift = cover.tiles > 1 ? (1 - cover.live) * largeness : 0;
  double loss = cover.holes * constants.holeWeight +
                (schedule.getHalveTail() ? constants.halvingLoss : 0);
  if (schedule.getDynamic())
    return 1 + loss + drift * constants.claimedDriftWeight;
  double imbalance = (cover.live < 1 ? constants.unevenPiecesLoss : 0) +
                     (cover.tiles <= 1 ? constants.unevenSpeedsLoss : 0);
  if (problem.routing && problem.groupsRows()) {
    double stored = problem.m * problem.dType.getIntOrFloatBitWidth() / 8.0;
    imbalance += constants.scatteredStoresLoss * stored /
                 (stored + problem.k * problem.totals);
  }
  return 1 + loss + drift * constants.driftWeight +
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

/// Those that pass through the scale loader's registers in each block of K.
static double countWidenedScales(const Problem &problem,
                                 ScheduleAttr schedule) {
  auto count = [&](TilePart part, ScalingAttr scaling, Type stored,
                   int64_t rows) -> int64_t {
    if (!isa_and_nonnull<Float8E8M0FNUType>(stored) || scaling.getRows() != 1 ||
        !scaling.variesAlongK() || problem.readsExponentWords(part, schedule))
      return 0;
    return rows * kPromotionDepth / scaling.getDepth();
  };
  return count(TilePart::A, problem.aScaling, problem.aScaleType,
               schedule.getTileM()) +
         count(TilePart::B, problem.bScaling, problem.bScaleType,
               schedule.getTileN() * problem.totals);
}

static Cost estimateKernel(const Problem &problem, ScheduleAttr schedule,
                           const CostConstants &constants) {
  Partition partition =
      llvm::cantFail(Partition::get(schedule, problem.totals));
  RowCover cover = RowCover::get(problem, schedule, constants);
  Occupancy occupancy =
      Occupancy::get(problem, schedule, cover.tiles, constants);
  auto [waves, busiest, average] = occupancy;

  double blocks =
      divideCeilSigned(problem.k, kPromotionDepth * schedule.getSplitK());
  PieceCost piece = PieceCost::get(problem, schedule, partition, constants);
  double pieces = partition.piecesPerConsumer * problem.totals *
                  (cover.live + (1 - cover.live) * constants.emptyPieceWeight);
  double rowsOfA = schedule.getTileM() * cover.live,
         rowsOfB =
             schedule.getTileN() * problem.totals * problem.getBytesPerWeight();
  double epilogue =
      estimateEpilogue(problem, schedule, partition, occupancy, constants);
  double betweenTiles = (waves - 1) * epilogue;

  double consumerStep =
      pieces * piece.latency + constants.loopOverhead / schedule.getUnroll() +
      (problem.gathersA && !sparesConsumers(schedule)
           ? rowsOfA * constants.gatherPerScale
           : 0) +
      (schedule.getConsumers() - 1) * constants.secondConsumer;
  double tensorStep = pieces * schedule.getConsumers() * piece.occupation;
  double tensorTiles = constants.busiestSmWeight * busiest +
                       (1 - constants.busiestSmWeight) * average;
  double rowsFromL2 =
      average * blocks *
      (rowsOfA / schedule.getClusterN() + rowsOfB / schedule.getClusterM());
  const std::pair<double, StringRef> limits[] = {
      {waves * blocks * consumerStep + betweenTiles, "a consumer's latency"},
      {tensorTiles * blocks * tensorStep + rowsFromL2 * constants.powerPerRow +
           average * blocks * schedule.getTileM() * constants.stallPerRowScale +
           betweenTiles / schedule.getCtasPerSm(),
       "the tensor cores"},
      {busiest * blocks * constants.ingestPerRow *
           (rowsOfA + rowsOfB +
            cover.rowsOutOfRange * constants.outOfRangeWeight),
       "an SM's loads"},
      {waves * blocks * countWidenedScales(problem, schedule) *
           constants.widenPerScale,
       "the scale loader"},
      {rowsFromL2 * constants.l2PerRow, "the L2 cache"},
      {waves * blocks * constants.loadLatency / schedule.getStages(),
       "the latency of loads"},
      {estimateDram(problem, schedule, cover, occupancy, constants),
       "device memory"}};

  // Limits that are close slow each other down, so take their 6-norm.
  double sum = 0;
  for (auto [cycles, name] : limits) {
    double square = cycles * cycles;
    sum += square * square * square;
  }
  double loop = std::cbrt(std::sqrt(sum)) *
                estimateUnevenness(problem, schedule, cover, waves, constants);
  double firstLoad =
      (schedule.getTileM() + rowsOfB) * constants.firstLoadPerRow;
  return {constants.launchMicroseconds +
              (schedule.multicasts() ? constants.multicastMicroseconds : 0) +
              (firstLoad + loop + epilogue) / kCyclesPerMicrosecond,
          waves, llvm::max_element(limits, llvm::less_first())->second};
}

Cost mlir::fp8gemm::estimateCost(const Problem &problem,
                                 ScheduleAttr schedule) {
  static constexpr CostConstants kFitted;
  return estimateCost(problem, schedule, kFitted);
}

Cost mlir::fp8gemm::estimateCost(const Problem &problem, ScheduleAttr schedule,
                                 const CostConstants &constants) {
  if (!problem.routing)
    return estimateKernel(problem, schedule, constants);
  Cost cost = estimateKernel(
      toLiveGroups(problem, *problem.routing, schedule.getSplitK()), schedule,
      constants);
  if (problem.gathersA && sparesConsumers(schedule))
    cost.microseconds += constants.sortScalesMicroseconds;
  return cost;
}
