// An estimate of how long a schedule takes. In each wave of tiles, the loop
// over K waits for the slowest of seven things. A launch, the first load and
// the last store come on top.
//
// The constants, in CostConstants.def, are fitted so as to rank schedules well.
// docs/tuning.md has the method.

#include "fp8gemm/Schedule/CostModel.h"

#include "CostConstants.h"
#include "Coverage.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::divideCeilSigned;

constexpr double kCyclesPerMicrosecond = 1750;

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

namespace {
/// One piece's product and promotion, for one block of K.
struct PieceCost {
  /// How long its consumer takes, and how long it keeps the SM from others.
  double latency = 0, occupation = 0;
};

/// Cycles, and what they are mostly spent waiting for.
using Limit = std::pair<double, StringRef>;

/// One kernel. Times are in cycles.
class Estimator {
public:
  Estimator(const Problem &problem, ScheduleAttr schedule,
            const CostConstants &constants)
      : problem(problem), schedule(schedule), constants(constants),
        partition(llvm::cantFail(Partition::get(schedule, problem.totals))),
        cover(RowCover::get(problem, schedule, constants.skew)),
        occupancy(Occupancy::get(problem, schedule, cover.tiles)) {}

  Cost estimate() const;

private:
  PieceCost estimatePiece() const;
  /// From the end of a tile's K loop until its consumers can start the next.
  double estimateEpilogue() const;
  /// For all of the problem, at the full bandwidth.
  double estimateDram() const;
  /// The K loops of so many `ctas`, whose consumers first spend `gap`.
  Limit estimateWave(double ctas, double gap) const;
  /// All waves, of which the `first` is known.
  double estimateWaves(double first) const;
  /// What uneven tiles make of the loops' time, as a factor.
  double estimateUnevenness() const;
  double getRowsOfB() const {
    return schedule.getTileN() * problem.totals * problem.getBytesPerWeight();
  }

  const Problem &problem;
  ScheduleAttr schedule;
  const CostConstants &constants;
  Partition partition;
  RowCover cover;
  Occupancy occupancy;
  /// Every wave needs these.
  PieceCost piece = estimatePiece();
  double epilogue = estimateEpilogue(), dram = estimateDram();
  double widenedScales = countWidenedScales(problem, schedule);
};
} // namespace

PieceCost Estimator::estimatePiece() const {
  double width = partition.pieceColumns;
  double scales = countColumnScales(problem, schedule, partition);
  // A narrow product waits for its operands, rather than for the multipliers.
  double product =
      std::max(2 * width, (chip::kMmaRows + width) * constants.sharedPerRow);
  if (!problem.keepsConsumersBusy()) {
    double exposed = constants.productLatency +
                     width * constants.promotionPerColumn +
                     scales * constants.readPerScale;
    // Only the last promotion of the loop's body has no product to hide behind.
    bool pipelines = partition.pipelines(problem, schedule);
    if (pipelines)
      exposed /=
          schedule.getUnroll() * partition.piecesPerConsumer * problem.totals;
    return {product + exposed,
            product + scales * constants.tensorStallPerScale +
                (pipelines ? 0 : constants.tensorStallPerProduct)};
  }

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

double Estimator::estimateEpilogue() const {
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
    store = rowBytes / 2.0 * stall + panels * constants.storePerPanel;
  }
  double exchange = 0;
  if (splits > 1) {
    double senders = schedule.getConsumers() *
                     occupancy.countOnBusiestSm(occupancy.getFirstWave());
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

double Estimator::estimateDram() const {
  double m = problem.m, n = problem.n, k = problem.k;
  double padding =
      problem.zeroPadding ? problem.grouping.getRowAlignment() / 2.0 : 0;
  double output = problem.groups * (m + padding) * n *
                  problem.dType.getIntOrFloatBitWidth() / 8 *
                  (problem.accumulate ? 2 : 1);
  // A small output stays in L2.
  double evicted = 1 / (1 + std::pow(constants.keptOutputBytes / output, 2));

  double reads = 1;
  // Streamed rows may be gone before all their tiles have had them: pushed out
  // by a large output, or because later waves are out of step.
  if (schedule.getStreamB())
    reads = constants.streamedOnce +
            (1 - 1 / cover.tiles) * constants.streamedAgain * evicted +
            std::log(cover.tiles) * constants.streamedLate *
                occupancy.getLaterShare();
  // An expert's second tile has few rows, and is out of step with its first.
  if (problem.routing && schedule.getStreamB())
    reads += constants.streamedByExpertAgain * (1 - 1 / cover.tiles);
  // Under a split, tiles above one another share B poorly.
  if (cover.tiles > 1 && schedule.getSplitK() > 1)
    reads += constants.splitSharedBWeight;
  // L1 holds the exponents of about 128 rows. Those of more are read again.
  if (problem.readsExponentWords(TilePart::B, schedule)) {
    double rows = schedule.getTileN() * problem.totals *
                  occupancy.countOnBusiestSm(occupancy.getFirstWave());
    reads += constants.rereadExponentsWeight * std::max(0.0, rows / 128 - 1);
  }
  double weights = n * problem.totals * k * problem.getBytesPerWeight();
  double bytes = problem.groups * (weights * reads + m * k) +
                 output * evicted * constants.outputWeight;
  return bytes / (problem.bandwidth / 1e3) / 1e6 * kCyclesPerMicrosecond;
}

Limit Estimator::estimateWave(double ctas, double gap) const {
  double busiest = occupancy.countOnBusiestSm(ctas);
  double average = ctas / occupancy.sms;
  double blocks =
      divideCeilSigned(problem.k, kPromotionDepth * schedule.getSplitK());
  // With few waves, some SM has nothing but full tiles.
  double pieces = partition.piecesPerConsumer * problem.totals *
                  (1 - (1 - cover.live) * occupancy.getLaterShare());
  double rowsOfA = schedule.getTileM() * cover.live, rowsOfB = getRowsOfB();
  double rowsFromL2 =
      rowsOfA / schedule.getClusterN() + rowsOfB / schedule.getClusterM();
  // Two neighbouring SMs that ask for the same rows get them together: B's,
  // down a band. Claimed tiles have no steady neighbours, whatever their band.
  if (schedule.getClusterSize() * schedule.getCtasPerSm() == 1) {
    bool sharesB =
        cover.tiles > 1 && (schedule.getBand() > 1 || schedule.getDynamic());
    rowsFromL2 -= (sharesB ? rowsOfB : rowsOfA) / 2;
  }

  double consumerStep = pieces * piece.latency +
                        constants.loopOverhead / schedule.getUnroll() +
                        (problem.gathersA && !sparesConsumers(schedule)
                             ? rowsOfA * constants.gatherPerScale
                             : 0);
  double tensorStep =
      busiest * pieces * schedule.getConsumers() * piece.occupation +
      average * rowsFromL2 * constants.powerPerRow;
  double unevenSms =
      constants.idleSmWeight * (1 - std::min(1.0, average)) +
      (busiest > 1 ? constants.crowdedSmWeight * (busiest / average - 1) : 0);
  const Limit limits[] = {
      {blocks * consumerStep + gap, "a consumer's latency"},
      {blocks * tensorStep + gap / schedule.getCtasPerSm(), "the tensor cores"},
      {busiest * blocks * constants.ingestPerRow *
           (rowsOfA + rowsOfB +
            cover.rowsOutOfRange * constants.outOfRangeWeight),
       "an SM's loads"},
      {blocks * widenedScales * constants.widenPerScale, "the scale loader"},
      {average * blocks * rowsFromL2 * constants.l2PerRow, "the L2 cache"},
      {blocks * constants.loadLatency / schedule.getStages(),
       "the latency of loads"},
      {dram * ctas / occupancy.ctas * (1 + unevenSms), "device memory"}};

  // Limits that are close slow each other down, so take their 4-norm.
  double sum = 0;
  for (auto [cycles, name] : limits)
    sum += cycles * cycles * cycles * cycles;
  return {std::sqrt(std::sqrt(sum)),
          llvm::max_element(limits, llvm::less_first())->second};
}

double Estimator::estimateWaves(double first) const {
  double full = occupancy.fullWave;
  double later = estimateWave(full, epilogue).first;
  // Claimed tiles fall out of step, so no wave is last. At the end, an SM idles
  // for half a tile on average. Halving shortens that, but slows half a wave.
  if (schedule.getDynamic() && occupancy.getWaves() > 2) {
    double tail =
        schedule.getHalveTail() ? 1.5 * constants.halfTile - 0.5 : 0.5;
    return first + later * (occupancy.getWaves() - 1 + tail);
  }
  auto estimateFor = [&](double ctas) {
    double whole = std::floor(ctas / full), rest = ctas - whole * full;
    double time = whole > 0 ? first + (whole - 1) * later : 0;
    double gap = whole > 0 ? epilogue : 0;
    if (rest == 0)
      return time;
    return time + (schedule.getHalveTail() && 2 * rest <= full
                       ? constants.halfTile * estimateWave(2 * rest, gap).first
                       : estimateWave(rest, gap).first);
  };
  if (cover.spread == 0)
    return estimateFor(occupancy.ctas);
  // How full the last wave is depends on the groups, so try equally likely
  // ones.
  constexpr std::array kDeviations{-1.28, -0.52, 0.0, 0.52, 1.28};
  double sum = 0;
  for (double deviation : kDeviations)
    sum += estimateFor(occupancy.ctas * std::exp(deviation * cover.spread));
  return sum / kDeviations.size();
}

double Estimator::estimateUnevenness() const {
  double largeness =
      std::min(1.0, std::pow(problem.n * problem.totals / constants.driftBytes *
                                 problem.k,
                             2));
  double drift = cover.tiles > 1 ? (1 - cover.live) * largeness : 0;
  double loss = cover.holes * constants.holeWeight +
                (schedule.getHalveTail() ? constants.halvingLoss : 0);
  if (schedule.getDynamic())
    return 1 + loss +
           drift * (schedule.getBand() > 1 ? constants.claimedDriftWeight
                                           : constants.claimedRowDriftWeight);
  double imbalance =
      (1 - cover.live) * constants.unevenPiecesLoss +
      (cover.tiles <= 1 || problem.routing ? constants.unevenSpeedsLoss : 0);
  if (problem.routing && problem.groupsRows()) {
    double stored = problem.m * problem.dType.getIntOrFloatBitWidth() / 8.0;
    imbalance += constants.scatteredStoresLoss * stored /
                 (stored + problem.k * problem.totals);
  }
  return 1 + loss + drift * constants.driftWeight +
         imbalance * occupancy.getLaterShare();
}

Cost Estimator::estimate() const {
  double firstWave = occupancy.getFirstWave();
  auto [first, limit] = estimateWave(firstWave, /*gap=*/0);
  double loops = estimateWaves(first) * estimateUnevenness();
  double firstLoad = (schedule.getTileM() + getRowsOfB()) *
                     constants.firstLoadPerRow *
                     std::sqrt(occupancy.countOnBusiestSm(firstWave));
  bool prefetches =
      schedule.getStreamB() && !problem.grouping && !problem.routing;
  return {constants.launchMicroseconds +
              (prefetches ? 0 : constants.coldStartMicroseconds) +
              (schedule.multicasts() ? constants.multicastMicroseconds : 0) +
              (firstLoad + loops + epilogue) / kCyclesPerMicrosecond,
          std::ceil(occupancy.getWaves()), limit};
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

Cost mlir::fp8gemm::estimateCost(const Problem &problem,
                                 ScheduleAttr schedule) {
  static constexpr CostConstants kFitted;
  return estimateCost(problem, schedule, kFitted);
}

Cost mlir::fp8gemm::estimateCost(const Problem &problem, ScheduleAttr schedule,
                                 const CostConstants &constants) {
  if (!problem.routing)
    return Estimator(problem, schedule, constants).estimate();
  Problem live = toLiveGroups(problem, *problem.routing, schedule.getSplitK());
  Cost cost = Estimator(live, schedule, constants).estimate();
  if (problem.gathersA && sparesConsumers(schedule))
    cost.microseconds += constants.sortScalesMicroseconds;
  return cost;
}
