// Takes the stores away from the consumers. A consumer only writes a piece to
// shared memory, and goes on to the next tile while a warp of its own gives the
// piece to TMA and waits for that.

#include "Roles.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_STAGEOUTPUT
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static void passThroughRing(StoreOp store, Value ring) {
  Emitter emitter(store);
  auto acquire = AcquireOp::create(emitter, ring);
  WriteOp::create(emitter, store.getValue(), acquire.getBuffers().front());
  CommitOp::create(emitter, acquire.getSlot());

  auto wait = WaitOp::create(emitter, ring);
  CopyOutOp::create(emitter, wait.getBuffers().front(), store.getDestination(),
                    store.getIndices(), store.getRowEnd(), store.getAdd());
  ReleaseOp::create(emitter, wait.getSlot());
  store.erase();
}

static LogicalResult stageOutput(RoleOp role) {
  if (!role.isConsumer())
    return success();
  ScheduleAttr schedule = role->getParentOfType<LaunchOp>().getSchedule();
  RingsByType rings(role);
  auto stage = [&](StoreOp store) -> LogicalResult {
    if (store.getScales())
      return success();
    if (store.getTransposed())
      return store.emitOpError("is transposed, so it needs store_stages = 0");
    llvm::Expected<RingShape> shape =
        getOutputRing(schedule, store.getValue().getType());
    if (!shape)
      return store.emitError("impossible schedule: ")
             << llvm::toString(shape.takeError());
    passThroughRing(store, rings.get(*shape));
    return success();
  };
  if (failed(rewriteEach<StoreOp>(role, stage)))
    return failure();

  splitOffRole(role, RoleKind::Consumer, role.getReplicas(), [](Operation *op) {
    // A wait goes with the release that needs it.
    return hasOwnEffect(op) && !isa<WaitOp>(op) &&
           !isWorkOf<RoleKind::Storer>(op);
  });
  splitOffRole(role, RoleKind::Storer, role.getReplicas(),
               isWorkOf<RoleKind::Storer>);
  role.erase();
  return success();
}

namespace {
struct StageOutput : fp8gemm::impl::StageOutputBase<StageOutput> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(stageOutput); }
};
} // namespace
