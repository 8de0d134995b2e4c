// Between two products a consumer has little time to spare, and asking a
// barrier takes some. This asks about the next iteration's slot while the last
// product of this one is in flight, and waits at the top of the loop only if
// need be.

#include "Conversion/NVVMCommon/Memory.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PEEKAHEAD
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Whether `value`, as it will be in the next iteration of `loop`, follows from
/// what this one has computed before `now`.
static bool isKnownAhead(scf::ForOp loop, Operation *now, Value value) {
  if (loop.isDefinedOutsideOfLoop(value))
    return true;
  if (Operation *op = value.getDefiningOp())
    return isPure(op) && op->getNumRegions() == 0 &&
           llvm::all_of(op->getOperands(), [&](Value operand) {
             return isKnownAhead(loop, now, operand);
           });
  OpOperand *next = loop.getTiedLoopYieldedValue(cast<BlockArgument>(value));
  Operation *source = next ? next->get().getDefiningOp() : nullptr;
  return source &&
         (source->getBlock() != loop.getBody() || source->isBeforeInBlock(now));
}

static Value computeNext(Emitter &emitter, scf::ForOp loop, Value value) {
  if (loop.isDefinedOutsideOfLoop(value))
    return value;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return loop.getTiedLoopYieldedValue(argument)->get();
  IRMapping next;
  for (Value operand : value.getDefiningOp()->getOperands())
    next.map(operand, computeNext(emitter, loop, operand));
  emitter.clone(*value.getDefiningOp(), next);
  return next.lookup(value);
}

static LogicalResult peekAhead(scf::ForOp loop, PatternRewriter &rewriter) {
  auto waits = loop.getOps<nvgpu::MBarrierTryWaitParityOp>();
  auto products = llvm::to_vector(loop.getOps<MmaWaitOp>());
  if (waits.empty() || products.empty())
    return failure();
  // Where products overlap, the first of their waits is the one that lasts.
  while (isa_and_nonnull<MmaWaitOp>(products.back()->getPrevNode()))
    products.pop_back();
  nvgpu::MBarrierTryWaitParityOp wait = *waits.begin();
  if (!loop.getOps<NVVM::MBarrierTestWaitOp>().empty())
    return rewriter.notifyMatchFailure(wait,
                                       "its loop already tests a barrier");
  if (!loop.isDefinedOutsideOfLoop(wait.getBarriers()) ||
      !isKnownAhead(loop, products.back(), wait.getMbarId()) ||
      !isKnownAhead(loop, products.back(), wait.getPhaseParity()))
    return rewriter.notifyMatchFailure(
        wait, "its next slot is not known while the last product is in flight");

  Emitter emitter(products.back(), rewriter);
  Value slot = computeNext(emitter, loop, wait.getMbarId());
  Value parity = computeNext(emitter, loop, wait.getPhaseParity());
  Value address = nvgpu::MBarrierGetOp::create(emitter, emitter.getI32Type(),
                                               wait.getBarriers(), slot);
  Value pointer = toSharedPointer(emitter, address);
  Value isFull = NVVM::MBarrierTestWaitOp::create(
      emitter, emitter.getI1Type(), pointer,
      arith::ExtUIOp::create(emitter, emitter.getI32Type(), parity));
  Value willWait = emitter.of(isFull) ^ -1;

  emitter.setInsertionPoint(loop);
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
  return success();
}

namespace {
struct PeekAhead : fp8gemm::impl::PeekAheadBase<PeekAhead> {
  LogicalResult runStep() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(peekAhead);
    optimizeWithPatterns(getOperation(), std::move(patterns), "peek-ahead");
    return success();
  }
};
} // namespace
