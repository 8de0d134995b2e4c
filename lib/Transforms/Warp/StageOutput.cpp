// Takes the stores away from the consumers. A consumer only writes a piece to
// shared memory, and goes on to the next tile while a warp of its own gives the
// piece to TMA and waits for that. Padding is left to that warp altogether.

#include "Roles.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_STAGEOUTPUT
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static void passThroughRing(StoreOp store, Value ring) {
  Emitter emitter(store);
  auto acquire = AcquireOp::create(emitter, ring);
  WriteOp::create(emitter, store.getValue(), acquire.getBuffers().front(),
                  store.getTransposed());
  CommitOp::create(emitter, acquire.getSlot());

  auto wait = WaitOp::create(emitter, ring);
  CopyOutOp::create(emitter, wait.getBuffers().front(), store.getDestination(),
                    store.getIndices(), store.getRowEnd(), store.getAdd());
  ReleaseOp::create(emitter, wait.getSlot());
  store.erase();
}

static bool zeroesPadding(StoreOp store) {
  auto tile = store->getParentOfType<ForEachTileOp>();
  return tile && tile.getPadding() && !store.getAdd() &&
         matchPattern(store.getValue(), m_PosZeroFloat());
}

static void replaceWithClear(StoreOp store) {
  Emitter emitter(store);
  VectorType piece = store.getValue().getType();
  bool transposed = store.getTransposed();
  ClearOp::create(emitter, piece.getDimSize(transposed ? 1 : 0),
                  piece.getDimSize(transposed ? 0 : 1), store.getDestination(),
                  store.getIndices(), store.getRowEnd());
  store.erase();
}

static bool isForStorer(Operation *op) {
  return isa<ClearOp>(op) || isWorkOf<RoleKind::Storer>(op);
}

static LogicalResult stageOutput(RoleOp role) {
  if (!role.isConsumer())
    return success();
  ScheduleAttr schedule = role->getParentOfType<LaunchOp>().getSchedule();
  RingsByType rings(role);
  auto stage = [&](StoreOp store) -> LogicalResult {
    if (store.getScales())
      return success();
    if (zeroesPadding(store)) {
      replaceWithClear(store);
      return success();
    }
    llvm::Expected<RingShape> shape = getOutputRing(
        schedule, store.getValue().getType(), store.getTransposed());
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
    return hasOwnEffect(op) && !isa<WaitOp>(op) && !isForStorer(op);
  });
  splitOffRole(role, RoleKind::Storer, role.getReplicas(), isForStorer);
  role.erase();
  return success();
}

namespace {
struct StageOutput : fp8gemm::impl::StageOutputBase<StageOutput> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(stageOutput); }
};
} // namespace
