// A launch is written in sequence, but three things lose that order: loaders
// run ahead of consumers, no CTA waits for another between two loops over
// tiles, and nothing waits for a store by TMA to land.

#include "CheckOrder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// All the effects of one op on one memref.
struct Access {
  Operation *op;
  Value memref;
  bool reads, writes;
  ForEachTileOp tile;
  /// The outermost `scf.for` around it, all of which may run again after it.
  Operation *loop;
};
} // namespace

static SmallVector<Access> collectAccesses(LaunchOp launch) {
  SmallVector<Access> accesses;
  launch.walk<WalkOrder::PreOrder>([&](MemoryEffectOpInterface op) {
    Operation *loop = nullptr;
    for (Operation *outer = op; outer != launch; outer = outer->getParentOp())
      loop = isa<scf::ForOp>(outer) ? outer : loop;
    for (Value operand : op->getOperands())
      if (isa<MemRefType>(operand.getType()))
        accesses.push_back(
            {op, skipCasts(operand),
             op.getEffectOnValue<MemoryEffects::Read>(operand).has_value(),
             op.getEffectOnValue<MemoryEffects::Write>(operand).has_value(),
             op->getParentOfType<ForEachTileOp>(), loop});
  });
  return accesses;
}

/// Only consumers take and give accumulators.
static bool isByConsumer(const Access &access) {
  return llvm::any_of(access.op->getOperands(), isAccumulator) ||
         llvm::any_of(access.op->getResults(), isAccumulator);
}

static bool isPadding(Access access) {
  return access.tile && access.tile.getPadding();
}

/// Whether both are of the same tile of the memref, if their loops are on the
/// same tile of the output.
static bool haveSameIndices(Access first, Access later) {
  auto getIndices = [](Access access) {
    SmallVector<Value> indices;
    if (isByConsumer(access))
      TypeSwitch<Operation *>(access.op).Case<LoadOp, StoreOp>(
          [&](auto op) { indices = op.getIndices(); });
    return indices;
  };
  SmallVector<Value> indices = getIndices(first);
  if (first.tile && later.tile)
    for (auto [from, to] : llvm::zip(first.tile.getBody()->getArguments(),
                                     later.tile.getBody()->getArguments()))
      llvm::replace(indices, Value(from), Value(to));
  return !indices.empty() && indices == getIndices(later);
}

/// Whether both loops give each element of the output to the same thread.
static bool dealAlike(ForEachTileOp first, ForEachTileOp later,
                      ScheduleAttr schedule) {
  auto getDomain = [](ForEachTileOp tile) {
    return std::tuple<Value, Value, Value, Value, Attribute>(
        tile.getM(), tile.getN(), tile.getGroups(), tile.getGroupCount(),
        tile.getGroupingAttr());
  };
  return first && later && schedule.getSplitK() == 1 &&
         getDomain(first) == getDomain(later);
}

/// Why `later` could pass `first`, or nothing.
static StringRef findHazard(Access first, Access later, ScheduleAttr schedule) {
  if (first.writes && !later.writes && !isByConsumer(later))
    return "operands and scales cannot be loaded from a memref that the launch "
           "has stored to, since loaders run ahead; use two launches";

  // Padding and live rows are different rows.
  bool mayOverlap = isPadding(first) == isPadding(later);
  bool isSamePlace = mayOverlap && haveSameIndices(first, later);
  bool bothAdd = first.reads && first.writes && later.reads && later.writes;
  bool byTma = schedule.getStoreStages() > 0;
  bool depends = (first.writes && later.reads) || (first.reads && later.writes);
  // TMA adds atomically.
  if (depends && mayOverlap && first.tile != later.tile &&
      !(bothAdd && byTma) &&
      !(isSamePlace && dealAlike(first.tile, later.tile, schedule)))
    return "this could race with another CTA's access to the same memref, "
           "since none waits between loops over tiles; use two launches";

  if (byTma && first.writes && (!later.writes || (isSamePlace && !bothAdd)))
    return "this could overtake an earlier store to its memref, so it needs "
           "store_stages = 0";
  return {};
}

LogicalResult mlir::fp8gemm::checkOrder(LaunchOp launch) {
  SmallVector<Access> accesses = collectAccesses(launch);
  for (const Access &first : accesses) {
    for (const Access &later : accesses) {
      bool mayFollow =
          &later > &first || (first.loop && first.loop == later.loop);
      if (!mayFollow || first.op == later.op || first.memref != later.memref)
        continue;
      if (StringRef hazard = findHazard(first, later, launch.getSchedule());
          !hazard.empty())
        return emitError(later.op->getLoc(), hazard);
    }
  }
  return success();
}
