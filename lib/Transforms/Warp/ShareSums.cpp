// Carries out the sum over a split K. Each CTA owns a slice of the columns of
// each piece: it receives those from every CTA, adds them in order of rank, and
// takes them through the rest of the epilogue. Nothing is atomic, so the bits
// never vary.

#include "Roles.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SHARESUMS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// The ops whose vectors must be as narrow as the results of `sums`: their
/// users, those ops' users, and what gives them their other operands. Constants
/// are left out.
static FailureOr<SetVector<Operation *>>
collectEpilogue(ArrayRef<SumSplitsOp> sums) {
  SetVector<Operation *> ops;
  for (SumSplitsOp sum : sums)
    ops.insert(sum->user_begin(), sum->user_end());
  for (size_t i = 0; i < ops.size(); ++i) {
    Operation *op = ops[i];
    if (op->getBlock() != sums.front()->getBlock() ||
        op->isBeforeInBlock(sums.front()) || !isPiecewise(op) ||
        isa<MmaStartOpInterface, MmaWaitOp, SumSplitsOp>(op))
      return op->emitOpError(
          "cannot be divided among the CTAs after a sum over a split K");
    ops.insert(op->user_begin(), op->user_end());
    SplatElementsAttr splat;
    for (Value operand : op->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (isa<VectorType>(operand.getType()) &&
          !llvm::is_contained(sums, source) &&
          !matchPattern(operand, m_Constant(&splat)))
        ops.insert(source ? source : operand.getParentBlock()->getParentOp());
    }
  }
  return ops;
}

static void narrow(Operation *op, int64_t columns, Value firstColumn) {
  auto toSlice = [&](Type type) {
    return VectorType::get({chip::kMmaRows, columns},
                           getElementTypeOrSelf(type));
  };
  Emitter emitter(op);
  SplatElementsAttr splat;
  for (OpOperand &operand : op->getOpOperands())
    if (matchPattern(operand.get(), m_Constant(&splat)))
      operand.set(arith::ConstantOp::create(
          emitter, splat.resizeSplat(toSlice(splat.getType()))));
  for (Value result : op->getResults())
    result.setType(toSlice(result.getType()));
  if (auto piecewise = dyn_cast<PiecewiseOpInterface>(op))
    piecewise.shiftToPiece(emitter.i32(0), firstColumn);
}

static LogicalResult exchange(ArrayRef<SumSplitsOp> sums, Value ring) {
  FailureOr<SetVector<Operation *>> epilogue = collectEpilogue(sums);
  if (failed(epilogue))
    return failure();

  Emitter emitter(sums.front());
  auto acquire = AcquireOp::create(emitter, ring);
  ScatterOp scatter;
  for (auto [sum, buffer] : llvm::zip(sums, acquire.getBuffers()))
    scatter = ScatterOp::create(emitter, sum->getOperand(0), buffer,
                                acquire.getSlot());
  CommitOp::create(emitter, acquire.getSlot());

  // A narrow piece has fewer slices than CTAs. The rest only keep in step.
  int64_t slices = scatter.getShareCount();
  BufferType layers = scatter.getBuffer().getType();
  Int rank = emitter.of(ClusterRankOp::create(emitter));
  bool allOwn = slices == layers.getShape().front();
  Value owns =
      allOwn ? emitter.constant(emitter.getI1Type(), -1) : rank < slices;
  Value firstColumn = rank % slices * layers.getColumns();

  auto wait = WaitOp::create(emitter, ring);
  auto sliceType =
      VectorType::get(layers.getShape().drop_front(), layers.getElementType());
  for (auto [sum, buffer] : llvm::zip(sums, wait.getBuffers()))
    sum->replaceAllUsesWith(GatherOp::create(emitter, sliceType, buffer, owns));
  ReleaseOp::create(emitter, wait.getSlot());
  for (SumSplitsOp sum : sums)
    sum.erase();

  for (Operation *op : *epilogue) {
    narrow(op, layers.getColumns(), firstColumn);
    if (allOwn || !isa<StoreOp>(op))
      continue;
    emitter.setInsertionPoint(op);
    emitter.ifThen(owns, [&] {
      op->moveBefore(emitter.getInsertionBlock(), emitter.getInsertionPoint());
    });
  }
  return success();
}

/// Sums of one shape that follow each other, as a gate's and what it gates do,
/// travel in one slot.
static SmallVector<SmallVector<SumSplitsOp>> collectNeighbours(RoleOp role) {
  SmallVector<SmallVector<SumSplitsOp>> batches;
  role.walk([&](SumSplitsOp sum) {
    auto previous = dyn_cast_or_null<SumSplitsOp>(sum->getPrevNode());
    if (!previous || previous.getType() != sum.getType())
      batches.emplace_back();
    batches.back().push_back(sum);
  });
  return batches;
}

static LogicalResult shareSums(RoleOp role) {
  auto launch = role->getParentOfType<LaunchOp>();
  RingsByType rings(role);
  for (MutableArrayRef<SumSplitsOp> sums : collectNeighbours(role)) {
    VectorType piece = sums.front().getType();
    if (launch.getSchedule().getSplitK() == 1 || !isPiece(piece))
      return sums.front().emitOpError(
          "needs a schedule that splits K, and a piece of 64 rows");
    RingShape shape = getSumsRing(launch.getSchedule(), piece, sums.size());
    if (failed(exchange(sums, rings.get(shape))))
      return failure();
  }
  return success();
}

namespace {
struct ShareSums : fp8gemm::impl::ShareSumsBase<ShareSums> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(shareSums); }
};
} // namespace
