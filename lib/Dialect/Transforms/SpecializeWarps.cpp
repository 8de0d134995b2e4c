// Splits one thread of control into three. One warp starts the TMA loads, one
// copies the scales, and the consumers do all else.

#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "Roles.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isForConsumer(Operation *op) {
  // An acquire goes with the copies that need it.
  return hasOwnEffect(op) && !isa<AcquireOp>(op) &&
         !isOrHandsOn<CopyInOp>(op) && !isOrHandsOn<CopyScalesOp>(op);
}

/// Later passes would take any other shape for a piece that a consumer already
/// owns, and every consumer would store it.
static LogicalResult checkShape(StoreOp store, ScheduleAttr schedule) {
  SmallVector<int64_t, 2> shape(store.getValue().getType().getShape());
  if (schedule.getSwap())
    std::swap(shape[0], shape[1]);
  if (shape[0] == schedule.getTileM() && shape[1] == schedule.getTileN())
    return success();
  return store.emitOpError()
         << "stores a " << shape[0] << "x" << shape[1]
         << " tile, but the schedule's is " << schedule.getTileM() << "x"
         << schedule.getTileN();
}

/// Scales are read by a warp that runs ahead, and nothing waits for a store by
/// TMA to land. So neither keeps its place in the order of the source.
static LogicalResult checkOrder(StoreOp store, Operation *later,
                                ScheduleAttr schedule) {
  auto isDestination = [&](Value memref) {
    return skipCasts(memref) == skipCasts(store.getDestination());
  };
  if (auto copy = dyn_cast<CopyScalesOp>(later);
      copy && isDestination(copy.getSource()))
    return emitError(
        later->getLoc(),
        "scales cannot be loaded from a memref that the launch has stored to");

  auto load = dyn_cast<LoadOp>(later);
  auto next = dyn_cast<StoreOp>(later);
  bool conflicts = load && isDestination(load.getSource());
  if (next && next != store && !(next.getAdd() && store.getAdd()))
    conflicts = isDestination(next.getDestination()) &&
                llvm::equal(next.getIndices(), store.getIndices());
  if (conflicts && schedule.getStoreStages() > 0)
    return later->emitOpError("could overtake an earlier store to its memref, "
                              "so it needs store_stages = 0");
  return success();
}

/// Checks what holds only while a launch is one thread of control.
static LogicalResult checkStores(LaunchOp launch) {
  ScheduleAttr schedule = launch.getSchedule();
  SmallVector<Operation *> ops;
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  return rewriteEach<StoreOp>(launch, [&](StoreOp store) {
    // All of a loop around the store may run after it.
    Operation *first = store;
    while (auto loop = first->getParentOfType<scf::ForOp>())
      first = loop;
    return success(
        succeeded(checkShape(store, schedule)) &&
        std::all_of(llvm::find(ops, first), ops.end(), [&](Operation *later) {
          return succeeded(checkOrder(store, later, schedule));
        }));
  });
}

static LogicalResult specializeWarps(LaunchOp launch) {
  if (contains<RoleOp>(launch) || launch.getThreads())
    return success();
  if (failed(checkStores(launch)))
    return failure();

  // Everything but the rings moves into one role, which is then split.
  OpBuilder builder = OpBuilder::atBlockEnd(launch.getBody());
  auto whole = RoleOp::create(builder, launch.getLoc(), RoleKind::Consumer, 1);
  for (Operation &op : llvm::make_early_inc_range(*launch.getBody()))
    if (!isa<RingOp, RoleOp>(op))
      op.moveBefore(whole.getBody(), whole.getBody()->end());

  splitOffRole(whole, RoleKind::TileLoader, 1, isOrHandsOn<CopyInOp>);
  splitOffRole(whole, RoleKind::ScaleLoader, 1, isOrHandsOn<CopyScalesOp>);
  splitOffRole(whole, RoleKind::Consumer, launch.getSchedule().getConsumers(),
               isForConsumer);
  whole.erase();
  return success();
}

namespace {
struct SpecializeWarps : fp8gemm::impl::SpecializeWarpsBase<SpecializeWarps> {
  void runOnOperation() override {
    if (failed(rewriteEach<LaunchOp>(getOperation(), specializeWarps)))
      signalPassFailure();
  }
};
} // namespace
