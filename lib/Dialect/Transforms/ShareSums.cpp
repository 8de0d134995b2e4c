// Carries out the sum over a split K. Each CTA owns some columns of each piece:
// it receives those from every CTA, adds them in order of rank, and takes them
// through the rest of the epilogue. Nothing is atomic, so the bits never vary.

#include "Parts.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SHARESUMS
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// The ops whose vectors must be as narrow as the result of `sum`: its users,
/// theirs, and what gives them their other operands. Constants are left out.
static FailureOr<SetVector<Operation *>> collectEpilogue(SumSplitsOp sum) {
  SetVector<Operation *> ops(sum->user_begin(), sum->user_end());
  for (size_t i = 0; i < ops.size(); ++i) {
    Operation *op = ops[i];
    if (op->getBlock() != sum->getBlock() || op->isBeforeInBlock(sum) ||
        !canComputeInParts(op) || isa<MmaStartOp, MmaWaitOp, SumSplitsOp>(op))
      return op->emitOpError("cannot be shared out after a sum over a split K");
    ops.insert(op->user_begin(), op->user_end());
    SplatElementsAttr splat;
    for (Value operand : op->getOperands()) {
      if (!isa<VectorType>(operand.getType()) || operand == sum ||
          matchPattern(operand, m_Constant(&splat)))
        continue;
      Operation *source = operand.getDefiningOp();
      ops.insert(source ? source : operand.getParentBlock()->getParentOp());
    }
  }
  return ops;
}

static void narrow(Operation *op, int64_t columns, Value firstColumn) {
  auto toShare = [&](Type type) {
    return VectorType::get({chip::kMmaRows, columns},
                           getElementTypeOrSelf(type));
  };
  Emitter emitter(op);
  SplatElementsAttr splat;
  for (OpOperand &operand : op->getOpOperands())
    if (matchPattern(operand.get(), m_Constant(&splat)))
      operand.set(arith::ConstantOp::create(
          emitter, splat.resizeSplat(toShare(splat.getType()))));
  for (Value result : op->getResults())
    result.setType(toShare(result.getType()));
  shiftToPart(op, emitter.i32(0), firstColumn);
}

static LogicalResult shareSum(SumSplitsOp sum, Value ring) {
  FailureOr<SetVector<Operation *>> epilogue = collectEpilogue(sum);
  if (failed(epilogue))
    return failure();

  Emitter emitter(sum);
  auto acquire = AcquireOp::create(emitter, ring);
  auto scatter =
      ScatterOp::create(emitter, sum.getPartial(), acquire.getBuffers().front(),
                        acquire.getSlot());
  CommitOp::create(emitter, acquire.getSlot());

  // A narrow piece has fewer shares than CTAs. The rest only keep in step.
  int64_t shares = scatter.getShareCount();
  BufferType stack = scatter.getBuffer().getType();
  Int rank = emitter.of(ClusterRankOp::create(emitter));
  bool allOwn = shares == stack.getShape().front();
  Value owns =
      allOwn ? emitter.constant(emitter.getI1Type(), -1) : rank < shares;
  Value firstColumn = rank % shares * stack.getColumns();

  auto wait = WaitOp::create(emitter, ring);
  auto shareType =
      VectorType::get(stack.getShape().drop_front(), stack.getElementType());
  Value share =
      GatherOp::create(emitter, shareType, wait.getBuffers().front(), owns);
  ReleaseOp::create(emitter, wait.getSlot());
  sum.replaceAllUsesWith(share);
  sum.erase();

  for (Operation *op : *epilogue) {
    narrow(op, stack.getColumns(), firstColumn);
    if (allOwn || !isa<StoreOp>(op))
      continue;
    emitter.setInsertionPoint(op);
    emitter.ifThen(owns, [&] {
      op->moveBefore(emitter.getInsertionBlock(), emitter.getInsertionPoint());
    });
  }
  return success();
}

static LogicalResult shareSums(RoleOp role) {
  auto launch = role->getParentOfType<LaunchOp>();
  DenseMap<Type, Value> rings;
  return rewriteEach<SumSplitsOp>(role, [&](SumSplitsOp sum) -> LogicalResult {
    VectorType piece = sum.getType();
    int64_t splits = launch.getSchedule().getSplitK();
    if (splits == 1 || !isPiece(piece))
      return sum.emitOpError(
          "needs a schedule that splits K, and a tile that is partitioned");
    Value &ring = rings[piece];
    if (!ring) {
      Emitter emitter(*launch.getOps<RoleOp>().begin());
      ring = RingOp::create(
          emitter,
          RingType::get(launch.getContext(), 1, getSumsBuffer(piece, splits)),
          role.getReplicas(), nullptr);
    }
    return shareSum(sum, ring);
  });
}

namespace {
struct ShareSums : fp8gemm::impl::ShareSumsBase<ShareSums> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), shareSums)))
      signalPassFailure();
  }
};
} // namespace
