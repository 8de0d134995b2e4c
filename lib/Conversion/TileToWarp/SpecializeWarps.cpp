// Splits one thread of control into three. One warp starts the TMA loads, one
// copies the scales, and the consumers do all else.

#include "CheckOrder.h"
#include "CheckTiles.h"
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

static LogicalResult specializeWarps(LaunchOp launch) {
  if (failed(checkTiles(launch)) || failed(checkOrder(launch)))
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
