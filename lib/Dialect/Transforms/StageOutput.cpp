// Takes the stores away from the consumers. A consumer only writes a piece to
// shared memory, and goes on to the next tile while a warp of its own gives the
// piece to TMA and waits for that.

#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "Roles.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_STAGEOUTPUT
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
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
  auto launch = role->getParentOfType<LaunchOp>();
  int64_t depth = launch.getSchedule().getStoreStages();
  bool storesTiles = false;
  role.walk([&](StoreOp store) { storesTiles |= !store.getScales(); });
  if (depth == 0 || !role.isConsumer() || !storesTiles)
    return success();

  RingsByType rings(role, role.getReplicas());
  auto stage = [&](StoreOp store) -> LogicalResult {
    // Scales are few, and have any strides.
    if (store.getScales())
      return success();
    if (store.getTransposed())
      return store.emitOpError("is transposed, so it needs store_stages = 0");
    llvm::Expected<BufferType> buffer =
        getOutputBuffer(store.getValue().getType());
    if (!buffer)
      return store.emitError("impossible schedule: ")
             << llvm::toString(buffer.takeError());
    passThroughRing(store, rings.get(depth, *buffer));
    return success();
  };
  if (failed(rewriteEach<StoreOp>(role, stage)))
    return failure();

  splitOffRole(role, RoleKind::Consumer, role.getReplicas(), [](Operation *op) {
    // A wait goes with the release that needs it.
    return hasOwnEffect(op) && !isa<WaitOp>(op) && !isOrHandsOn<CopyOutOp>(op);
  });
  splitOffRole(role, RoleKind::Storer, role.getReplicas(),
               isOrHandsOn<CopyOutOp>);
  role.erase();
  return success();
}

namespace {
struct StageOutput : fp8gemm::impl::StageOutputBase<StageOutput> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), stageOutput)))
      signalPassFailure();
  }
};
} // namespace
