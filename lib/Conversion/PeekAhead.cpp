// Between two products a consumer has little time to spare, and asking a
// barrier takes some. This asks about the next iteration's slot while the last
// product of this one is in flight, and waits at the top of the loop only if
// need be.

#include "Memory.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PEEKAHEAD
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Emits `value` as it will be in the next iteration of `loop`. Null unless it
/// follows from values that the loop carries, and that are known by then.
static Value computeNext(Emitter &emitter, scf::ForOp loop, Value value) {
  if (loop.isDefinedOutsideOfLoop(value))
    return value;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    OpOperand *yielded = loop.getTiedLoopYieldedValue(argument);
    Operation *source = yielded ? yielded->get().getDefiningOp() : nullptr;
    bool isKnown =
        source && (source->getBlock() != loop.getBody() ||
                   source->isBeforeInBlock(&*emitter.getInsertionPoint()));
    return isKnown ? yielded->get() : Value();
  }
  Operation *op = value.getDefiningOp();
  if (!isPure(op) || op->getNumRegions() != 0)
    return {};
  IRMapping next;
  for (Value operand : op->getOperands()) {
    Value mapped = computeNext(emitter, loop, operand);
    if (!mapped)
      return {};
    next.map(operand, mapped);
  }
  return emitter.clone(*op, next)->getResult(
      cast<OpResult>(value).getResultNumber());
}

static void peekAhead(scf::ForOp loop) {
  auto waits = loop.getOps<nvgpu::MBarrierTryWaitParityOp>();
  auto products = llvm::to_vector(loop.getOps<MmaWaitOp>());
  if (waits.empty() || products.empty() ||
      !loop.getOps<NVVM::MBarrierTestWaitOp>().empty())
    return;
  nvgpu::MBarrierTryWaitParityOp wait = *waits.begin();
  Emitter emitter(products.back());
  Value slot = computeNext(emitter, loop, wait.getMbarId());
  Value parity = computeNext(emitter, loop, wait.getPhaseParity());
  if (!slot || !parity || !loop.isDefinedOutsideOfLoop(wait.getBarriers()))
    return;

  Value address = nvgpu::MBarrierGetOp::create(emitter, emitter.getI32Type(),
                                               wait.getBarriers(), slot);
  Value pointer = toSharedPointer(emitter, address);
  Value isFull = NVVM::MBarrierTestWaitOp::create(
      emitter, emitter.getI1Type(), pointer,
      arith::ExtUIOp::create(emitter, emitter.getI32Type(), parity));
  Value willWait = emitter.of(isFull) ^ -1;

  emitter.setInsertionPoint(loop);
  IRRewriter rewriter(loop);
  std::ignore = loop.replaceWithAdditionalYields(
      rewriter, Value(emitter.constant(emitter.getI1Type(), -1)),
      /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument> mustWait) {
        emitter.setInsertionPoint(wait);
        emitter.ifThen(mustWait.front(), [&] {
          wait->moveBefore(emitter.getInsertionBlock(),
                           emitter.getInsertionPoint());
        });
        return SmallVector<Value>{willWait};
      });
}

static LogicalResult peekInLoops(RoleOp role) {
  role.walk(peekAhead);
  return success();
}

namespace {
struct PeekAhead : fp8gemm::impl::PeekAheadBase<PeekAhead> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), peekInLoops)))
      signalPassFailure();
  }
};
} // namespace
