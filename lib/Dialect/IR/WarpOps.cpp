// The builders and the verifiers of roles, and of the ops that use buffers.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void RoleOp::build(OpBuilder &builder, OperationState &state, RoleKind kind,
                   int64_t replicas) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.kind = RoleKindAttr::get(builder.getContext(), kind);
  properties.replicas =
      builder.getI32IntegerAttr(static_cast<int32_t>(replicas));
  state.addRegion()->emplaceBlock().addArgument(builder.getI32Type(),
                                                state.location);
}

int64_t RoleOp::getWarpsPerReplica() {
  return isConsumer() ? chip::kWarpsPerWarpgroup : 1;
}

void RoleOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  for (Value argument : region.getArguments())
    setName(argument, "replica");
}

LogicalResult RoleOp::verify() {
  return verifyBodyArguments(*this, getBody(), 1);
}

bool mlir::fp8gemm::writesOtherCtas(Operation *op) {
  auto copy = dyn_cast<CopyInOp>(op);
  return isa<ScatterOp>(op) || (copy && copy.getMulticast());
}

/// A tile as TMA delivers it and WGMMA reads it.
static LogicalResult verifyOperandBuffer(Operation *op, BufferType type) {
  if (!type.isMatrix() || type.getElementBytes() != 1 ||
      type.getColumns() != kBlock || type.getSwizzle() != chip::kMaxSwizzle)
    return op->emitOpError()
           << "needs an FP8 buffer of " << kBlock
           << " columns with a swizzle of " << chip::kMaxSwizzle;
  return success();
}

static LogicalResult verifyScaleBuffer(Operation *op, BufferType type) {
  if (!type.isList() || !type.getElementType().isF32())
    return op->emitOpError("needs a buffer that is a list of scales");
  return success();
}

/// Before roles are assigned, there is one thread of control for everything.
static LogicalResult verifyRunsOn(Operation *op, bool warpgroup) {
  auto role = op->getParentOfType<RoleOp>();
  if (role && role.isConsumer() != warpgroup)
    return op->emitOpError(warpgroup ? "must be in a consumer"
                                     : "must not be in a consumer");
  return success();
}

static LogicalResult verifyBufferOfSlot(Operation *op, Value buffer,
                                        Value slot) {
  auto acquire = slot.getDefiningOp<AcquireOp>();
  if (acquire && buffer.getDefiningOp() != acquire)
    return op->emitOpError("needs a buffer of the slot that it names");
  return success();
}

LogicalResult CopyInOp::verify() {
  BufferType type = getBuffer().getType();
  if (failed(verifyOperandBuffer(*this, type)) ||
      failed(verifyRunsOn(*this, /*warpgroup=*/false)))
    return failure();
  if (failed(verifyBufferOfSlot(*this, getBuffer(), getSlot())))
    return failure();
  if (getRowEnd() && type.getRows() % chip::kMmaRows != 0)
    return emitOpError() << "can stop early only in a buffer of a multiple of "
                         << chip::kMmaRows << " rows";
  ScheduleAttr schedule = (*this)->getParentOfType<LaunchOp>().getSchedule();
  if (getMulticast() && schedule.getSplitK() > 1)
    return emitOpError("cannot multicast in a cluster that splits K");
  int64_t parts = schedule.getClusterSize();
  if (getMulticast() && type.getRows() % (parts * chip::kSwizzleRows) != 0)
    return emitOpError() << "cannot share out " << type.getRows()
                         << " rows among " << parts << " CTAs in multiples of "
                         << chip::kSwizzleRows;
  return verifyAccess(*this, getSource(), getIndices(), type.getElementType());
}

LogicalResult CopyScalesOp::verify() {
  if (failed(verifyScaleBuffer(*this, getBuffer().getType())) ||
      failed(verifyBufferOfSlot(*this, getBuffer(), getSlot())) ||
      failed(verifyRunsOn(*this, /*warpgroup=*/false)))
    return failure();
  if (getBlocks() > 1 &&
      (!getScaling() || getBuffer().getType().getRows() % getBlocks() != 0))
    return emitOpError(
        "takes blocks only with a scaling, and a buffer that they divide");
  return verifyScaleSource(*this);
}

LogicalResult CopyOutOp::verify() {
  if (!getValue().getType().isMatrix())
    return emitOpError("needs a buffer that is a matrix");
  if (failed(verifyRunsOn(*this, /*warpgroup=*/false)))
    return failure();
  return verifyStore(*this);
}

/// A constant `first` must be a multiple of `step`, from 0 to `last`.
static LogicalResult verifyFirst(Operation *op, Value first, int64_t step,
                                 int64_t last) {
  APInt constant;
  if (!matchPattern(first, m_ConstantInt(&constant)))
    return success();
  int64_t value = constant.getSExtValue();
  if (value < 0 || value > last || value % step != 0)
    return op->emitOpError() << "must start at a multiple of " << step
                             << " from 0 to " << last << ", not at " << value;
  return success();
}

LogicalResult MmaStartOp::verify() {
  BufferType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (failed(verifyOperandBuffer(*this, lhs)) ||
      failed(verifyOperandBuffer(*this, rhs)) ||
      failed(verifyRunsOn(*this, /*warpgroup=*/true)))
    return failure();
  VectorType product = getType().getResult();
  if (product.getRank() != 2 || !product.getElementType().isF32() ||
      product.getDimSize(0) > lhs.getRows() ||
      product.getDimSize(1) > rhs.getRows())
    return emitOpError() << "gives an f32 product of at most " << lhs.getRows()
                         << "x" << rhs.getRows();
  if (failed(verifyFirst(*this, getLhsRow(), chip::kSwizzleRows,
                         lhs.getRows() - product.getDimSize(0))) ||
      failed(verifyFirst(*this, getRhsRow(), chip::kSwizzleRows,
                         rhs.getRows() - product.getDimSize(1))))
    return failure();
  if (getAccumulate() && !getRegisters())
    return emitOpError("needs a value to accumulate in");
  Value pending = getResult();
  if (!pending.use_empty() &&
      !(pending.hasOneUse() && isa<MmaWaitOp>(*pending.user_begin())))
    return emitOpError("must be used by one 'fp8gemm.mma.wait' alone");
  return success();
}

LogicalResult ReadScalesOp::verify() {
  if (failed(verifyScaleBuffer(*this, getBuffer().getType())))
    return failure();
  int64_t covered = getBuffer().getType().getRows() * getRun();
  int64_t size = getSizeAlong(getType(), getAxis());
  if (size > covered)
    return emitOpError() << "has scales for only " << covered << " "
                         << stringifyAxis(getAxis());
  if (failed(verifyFirst(*this, getFirst(), size, covered - size)))
    return failure();
  return verifyRunsOn(*this, /*warpgroup=*/true);
}

LogicalResult WriteOp::verify() {
  VectorType value = getValue().getType();
  BufferType buffer = getBuffer().getType();
  if (value.getShape() != buffer.getShape() ||
      value.getElementType() != buffer.getElementType())
    return emitOpError("needs a buffer of the value's shape and type");
  return verifyRunsOn(*this, /*warpgroup=*/true);
}

static LogicalResult verifyNumberBuffer(Operation *op, BufferType type) {
  if (!type.getElementType().isInteger() || type.getRows() != 1)
    return op->emitOpError("needs a buffer of one i32");
  return success();
}

LogicalResult WriteNumberOp::verify() {
  return verifyNumberBuffer(*this, getBuffer().getType());
}

LogicalResult ReadNumberOp::verify() {
  return verifyNumberBuffer(*this, getBuffer().getType());
}

LogicalResult ScatterOp::verify() {
  BufferType stack = getBuffer().getType();
  VectorType piece = getValue().getType();
  int64_t ctas =
      (*this)->getParentOfType<LaunchOp>().getSchedule().getClusterSize();
  if (!stack.isStack() || stack.getShape()[0] != ctas ||
      stack.getShape()[1] != piece.getDimSize(0) ||
      stack.getColumns() % chip::kMmaColumnStep != 0 ||
      piece.getDimSize(1) % stack.getColumns() != 0 || getShareCount() > ctas)
    return emitOpError() << "needs a stack with a layer for each of " << ctas
                         << " CTAs, whose width cuts the piece into at most as "
                            "many shares of whole "
                         << chip::kMmaColumnStep << "-column blocks";
  if (failed(verifyBufferOfSlot(*this, getBuffer(), getSlot())))
    return failure();
  return verifyRunsOn(*this, /*warpgroup=*/true);
}

LogicalResult GatherOp::verify() {
  BufferType stack = getBuffer().getType();
  if (!stack.isStack() || stack.getShape().drop_front() != getType().getShape())
    return emitOpError("needs a stack whose layers have the result's shape");
  return verifyRunsOn(*this, /*warpgroup=*/true);
}

static LogicalResult verifyMaxima(Operation *op, BufferType stack,
                                  VectorType piece) {
  const int64_t shape[] = {piece.getDimSize(1), kBlock / chip::kMmaRows,
                           chip::kWarpsPerWarpgroup};
  if (stack.getShape() != ArrayRef(shape))
    return op->emitOpError() << "needs a stack of " << shape[0] << "x"
                             << shape[1] << "x" << shape[2];
  return verifyRunsOn(op, /*warpgroup=*/true);
}

LogicalResult WriteMaxOp::verify() {
  return verifyMaxima(*this, getBuffer().getType(), getValue().getType());
}

LogicalResult ReadMaxOp::verify() {
  return verifyMaxima(*this, getBuffer().getType(), getType());
}
