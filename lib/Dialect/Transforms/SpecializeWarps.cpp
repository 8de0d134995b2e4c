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

static LogicalResult specializeWarps(LaunchOp launch) {
  if (contains<RoleOp>(launch) || launch.getThreads())
    return success();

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
