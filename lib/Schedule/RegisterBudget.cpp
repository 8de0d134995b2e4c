// How a schedule divides an SM's registers, and cuts its tile to fit them.

#include "Refuse.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

/// The fewest with which the loaders and the storers do not spill.
constexpr int64_t kLoaderRegisters = 40;
/// The scale loader holds an address for each 32 rows of A. One that gathers
/// holds an offset for each 4.
constexpr int64_t kTallLoaderRegisters = 56;
/// What a consumer needs beside matrices: addresses, counters and row scales.
constexpr int64_t kConsumerOverhead = 32;
/// What it needs beyond that to address the output element by element.
constexpr int64_t kAddressRegisters = 24;

/// A thread's share of one block of K of unpacked weights.
constexpr int64_t kUnpackedRegisters =
    chip::kMmaRows * kPromotionDepth / chip::kWarpgroupSize / sizeof(int32_t);

RegisterSplit RegisterSplit::get(ScheduleAttr schedule, bool hasBusyLoaders) {
  auto roundDown = [](int64_t count) {
    return count / chip::kRegisterGranule * chip::kRegisterGranule;
  };
  int64_t consumers = schedule.getConsumers();
  int64_t warpgroups = consumers + 1;
  int64_t even = chip::kRegistersPerSm /
                 (schedule.getCtasPerSm() * warpgroups * chip::kWarpgroupSize);
  if (even >= chip::kMaxRegistersPerThread)
    return {chip::kMaxRegistersPerThread, chip::kMaxRegistersPerThread, false};

  int64_t pool = roundDown(even) * warpgroups;
  int64_t other = hasBusyLoaders || schedule.getTileM() == chip::kMaxBoxSide
                      ? kTallLoaderRegisters
                      : kLoaderRegisters;
  if (even <= other + chip::kRegisterGranule)
    return {roundDown(even), roundDown(even), false};
  return {roundDown((pool - other) / consumers), other, true};
}

RegisterSplit RegisterSplit::get(LaunchOp launch) {
  return get(launch.getSchedule(),
             launch->hasAttr(Fp8gemmDialect::kGathersAttrName) ||
                 launch->hasAttr(Fp8gemmDialect::kNarrowScalesAttrName));
}

llvm::Expected<Partition> Partition::get(ScheduleAttr schedule,
                                         int64_t totals) {
  int64_t available = RegisterSplit::get(schedule).consumer;
  int64_t needed = 0;
  for (int64_t piecesPerRow : {1, 2, 4}) {
    int64_t pieces = schedule.getMmaRows() / chip::kMmaRows * piecesPerRow;
    if (pieces % schedule.getConsumers() != 0 ||
        schedule.getMmaColumns() % (piecesPerRow * chip::kMmaColumnStep) != 0)
      continue;
    int64_t perConsumer = pieces / schedule.getConsumers();
    int64_t columns = schedule.getMmaColumns() / piecesPerRow;
    needed = (perConsumer * totals + 1) * chip::getRegisterCount(columns) +
             kConsumerOverhead;
    if (needed <= available)
      return Partition{piecesPerRow, perConsumer, columns, needed};
  }
  if (needed == 0)
    return refuse("a {0}x{1} tile cannot be dealt evenly to {2} consumers",
                  schedule.getTileM(), schedule.getTileN(),
                  schedule.getConsumers());
  return refuse("a {0}x{1} tile needs {2} registers per thread, but each of "
                "{3} consumers has {4}",
                schedule.getTileM(), schedule.getTileN(), needed,
                schedule.getConsumers(), available);
}

llvm::Error Partition::checkBlocks(ScheduleAttr schedule, Axis axis) const {
  if (axis == Axis::Columns) {
    int64_t columns = getShareColumns(pieceColumns, schedule.getSplitK());
    if (columns % kOutputScaleWidth != 0)
      return refuse(
          "FP8 output needs each consumer to finish a multiple of {0} "
          "columns at a time, not {1}",
          kOutputScaleWidth, columns);
  } else if (schedule.getMmaRows() % kOutputScaleWidth != 0 ||
             piecesPerRow != 1 ||
             schedule.getConsumers() * chip::kMmaRows != kOutputScaleWidth) {
    return refuse("with swap, FP8 output needs a tile_n that is a multiple of "
                  "{0}, and two consumers that each take all of tile_m",
                  kOutputScaleWidth);
  }
  return llvm::Error::success();
}

int64_t mlir::fp8gemm::getShareColumns(int64_t pieceColumns, int64_t splits) {
  // As many equal slices as there can be, of whole blocks of registers.
  int64_t slices = splits;
  while (pieceColumns / chip::kMmaColumnStep % slices != 0)
    --slices;
  return pieceColumns / slices;
}

int64_t mlir::fp8gemm::countColumnScales(const Problem &problem,
                                         ScheduleAttr schedule,
                                         const Partition &partition) {
  bool swap = schedule.getSwap();
  if (!(swap ? problem.aScaling : problem.bScaling).variesAlongK())
    return 0;
  int64_t run =
      swap ? problem.getAScaleRun(schedule) : problem.getBScaleRun(schedule);
  // A thread holds each of its columns in two rows.
  return std::min(chip::getRegisterCount(partition.pieceColumns) / 2,
                  llvm::divideCeilSigned(partition.pieceColumns, run));
}

/// The registers of a consumer that has so many `products` in flight.
static int64_t countNeeded(const Problem &problem, ScheduleAttr schedule,
                           const Partition &partition, int64_t products) {
  int64_t scales = countColumnScales(problem, schedule, partition);
  int64_t unpacked =
      problem.packing ? kUnpackedRegisters / problem.countProducts() : 0;
  ScalingAttr ofColumns =
      schedule.getSwap() ? problem.aScaling : problem.bScaling;
  // A thread has two rows, and so two scales of them.
  int64_t another = chip::getRegisterCount(partition.pieceColumns) + unpacked +
                    (ofColumns.getDepth() < kPromotionDepth ? scales : 0) + 2;
  // The overhead has room for one scale.
  return partition.registers + scales - 1 + unpacked + (products - 1) * another;
}

static int64_t countAvailable(const Problem &problem, ScheduleAttr schedule) {
  bool hasNarrowScales =
      getPromotionDepth(problem.aScaling, problem.bScaling) == chip::kMmaDepth;
  return RegisterSplit::get(schedule, problem.gathersA || hasNarrowScales)
      .consumer;
}

int64_t Partition::countOverlapped(const Problem &problem,
                                   ScheduleAttr schedule) const {
  if (!problem.keepsConsumersBusy())
    return 1;
  int64_t products =
      std::gcd(piecesPerConsumer * problem.totals * problem.countProducts(), 4);
  while (products > 1 && countNeeded(problem, schedule, *this, products) >
                             countAvailable(problem, schedule))
    products /= 2;
  return products;
}

bool Partition::pipelines(const Problem &problem, ScheduleAttr schedule) const {
  // A consumer then holds two slots, and fewer than three do not cover a load.
  constexpr int64_t kLeastStages = 5;
  if (problem.keepsConsumersBusy() || problem.fastAccum ||
      schedule.getStages() < kLeastStages)
    return false;
  return countNeeded(problem, schedule, *this, /*products=*/2) +
             countColumnScales(problem, schedule, *this) +
             (problem.addressesElements(schedule) ? kAddressRegisters : 0) <=
         countAvailable(problem, schedule);
}

llvm::Error Partition::checkRegisters(const Problem &problem,
                                      ScheduleAttr schedule) const {
  int64_t needed = countNeeded(problem, schedule, *this, /*products=*/1);
  int64_t available = countAvailable(problem, schedule);
  if (needed > available)
    return refuse("with its columns' scales, a {0}x{1} tile needs {2} "
                  "registers per thread, but a consumer has {3}",
                  schedule.getTileM(), schedule.getTileN(), needed, available);
  return llvm::Error::success();
}

bool Partition::canAddressElements(ScheduleAttr schedule) const {
  return registers + kAddressRegisters <= RegisterSplit::get(schedule).consumer;
}
