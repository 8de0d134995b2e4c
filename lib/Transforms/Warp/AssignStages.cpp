// Gives each role a position in each ring that it uses: the stage of its next
// slot, and a phase that flips whenever it has gone round.

#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Support/LoopNests.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_ASSIGNSTAGES
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Puts `op` at the position, and moves the position on by one slot.
template <typename TakeOp>
static void advance(TakeOp op, State &position) {
  Emitter emitter(op);
  Int stage = emitter.of(position[0]), phase = emitter.of(position[1]);
  op->insertOperands(op->getNumOperands(), position);

  int64_t depth = op.getRing().getType().getDepth();
  if (depth == 1) {
    position = {stage, phase ^ -1};
    return;
  }
  Int wraps = stage == depth - 1;
  position = {emitter.i32(0).where(wraps, stage + 1), phase ^ wraps};
}

/// The other CTAs of a cluster release this CTA's slots, so it must not exit
/// before they have. Acquiring every slot once more waits for just that.
static void drain(RoleOp role, RingOp ring) {
  Emitter emitter(role);
  emitter.setInsertionPointToEnd(role.getBody());
  Int begin = emitter.i32(0), end = emitter.i32(ring.getType().getDepth());
  emitter.loop(begin, end, emitter.i32(1), {}, [&](Int, ValueRange) {
    AcquireOp::create(emitter, ring);
    return SmallVector<Value>();
  });
}

template <typename TakeOp>
static LogicalResult assignPositions(RoleOp role, RingOp ring) {
  auto lacksPosition = [&](Operation *op) {
    auto take = dyn_cast<TakeOp>(op);
    return take && take.getRing() == ring && !take.getStage();
  };
  auto takes = llvm::filter_to_vector(ring->getUsers(), [&](Operation *op) {
    return role->isAncestor(op) && lacksPosition(op);
  });
  if (takes.empty())
    return success();

  if (llvm::any_of(takes, [&](Operation *take) {
        return llvm::any_of(take->getUsers(), writesOtherCtas);
      }))
    drain(role, ring);

  Emitter emitter(role);
  emitter.setInsertionPointToStart(role.getBody());
  State start{emitter.i32(0), emitter.constant(emitter.getI1Type(), 0)};
  return threadState(*role.getBody(), start, lacksPosition,
                     [](Operation *op, State &position) {
                       advance(cast<TakeOp>(op), position);
                     });
}

static LogicalResult assignStages(RoleOp role) {
  for (RingOp ring : role->getParentOfType<LaunchOp>().getOps<RingOp>())
    if (failed(assignPositions<AcquireOp>(role, ring)) ||
        failed(assignPositions<WaitOp>(role, ring)))
      return failure();
  return success();
}

namespace {
struct AssignStages : fp8gemm::impl::AssignStagesBase<AssignStages> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(assignStages); }
};
} // namespace
