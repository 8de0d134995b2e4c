// Splits one thread of control into three. One warp starts the TMA loads, one
// copies the scales, and the consumers do all else.

#include "CheckOrder.h"
#include "Transforms/Warp/Roles.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isForConsumer(Operation *op) {
  // An acquire goes with the copies that need it.
  return hasOwnEffect(op) && !isa<AcquireOp>(op) &&
         !isWorkOf<RoleKind::TileLoader>(op) &&
         !isWorkOf<RoleKind::ScaleLoader>(op);
}

/// In a consumer, any other shape is a piece of its own, so each would store
/// it.
static LogicalResult checkShape(StoreOp store) {
  ScheduleAttr schedule = store->getParentOfType<LaunchOp>().getSchedule();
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

static LogicalResult specializeWarps(LaunchOp launch) {
  if (failed(rewriteEach<StoreOp>(launch, checkShape)) ||
      failed(checkOrder(launch)))
    return failure();

  // Everything but the rings moves into one role, which is then split.
  OpBuilder builder = OpBuilder::atBlockEnd(launch.getBody());
  auto whole = RoleOp::create(builder, launch.getLoc(), RoleKind::Consumer, 1);
  whole.setGranularity(Granularity::Tiles);
  for (Operation &op : llvm::make_early_inc_range(*launch.getBody()))
    if (!isa<RingOp, RoleOp>(op))
      op.moveBefore(whole.getBody(), whole.getBody()->end());

  splitOffRole(whole, RoleKind::TileLoader, 1, isWorkOf<RoleKind::TileLoader>);
  splitOffRole(whole, RoleKind::ScaleLoader, 1,
               isWorkOf<RoleKind::ScaleLoader>);
  splitOffRole(whole, RoleKind::Consumer, launch.getSchedule().getConsumers(),
               isForConsumer);
  whole.erase();
  return success();
}

namespace {
struct SpecializeWarps : fp8gemm::impl::SpecializeWarpsBase<SpecializeWarps> {
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(specializeWarps);
  }
};
} // namespace
