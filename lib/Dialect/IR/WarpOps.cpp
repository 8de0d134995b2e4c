// The builders and the verifiers of roles, and of the ops that use buffers.

#include "Verification.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void RoleOp::build(OpBuilder &builder, OperationState &state, RoleKind kind,
                   int64_t replicas, GranularityAttr granularity) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.kind = RoleKindAttr::get(builder.getContext(), kind);
  properties.granularity = granularity;
  properties.replicas =
      builder.getI32IntegerAttr(static_cast<int32_t>(replicas));
  state.addRegion()->emplaceBlock().addArgument(builder.getI32Type(),
                                                state.location);
}

bool RoleOp::isWholeTile(Type type) {
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getResult();
  auto vector = dyn_cast<VectorType>(type);
  ScheduleAttr schedule = (*this)->getParentOfType<LaunchOp>().getSchedule();
  return vector && getGranularity() != Granularity::Pieces &&
         vector.getShape() ==
             ArrayRef({schedule.getMmaRows(), schedule.getMmaColumns()});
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
  if (getGranularity() && !isConsumer())
    return emitOpError("is on tiles or on pieces only if it is a consumer");
  return verifyBodyArguments(*this, getBody(), 1);
}

/// A tile as TMA delivers it and WGMMA reads it.
static LogicalResult verifyOperandBuffer(Operation *op, BufferType type) {
  if (!type.isMatrix() || !isFp8(type.getElementType()) ||
      type.getColumns() != kPromotionDepth ||
      type.getSwizzle() != chip::kMaxSwizzle)
    return op->emitOpError()
           << "needs an FP8 buffer of " << kPromotionDepth
           << " columns with a swizzle of " << chip::kMaxSwizzle;
  return success();
}

static LogicalResult verifyPackedBuffer(Operation *op, BufferType type) {
  constexpr int64_t kWords = kPromotionDepth / packed::kWeightsPerWord;
  if (!type.isMatrix() || !type.getElementType().isInteger() ||
      type.getColumns() != kWords || type.getPanelColumns() != kWords)
    return op->emitOpError()
           << "needs packed weights in a buffer of " << kWords
           << " columns of i32, with a swizzle of " << kWords * sizeof(int32_t);
  return success();
}

static LogicalResult verifyScaleBuffer(Operation *op, BufferType type) {
  if (!type.isList())
    return op->emitOpError("needs a 1-D buffer of scales");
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
  bool isPacked = getSource().getType().getElementType().isInteger();
  if (failed(
          (isPacked ? verifyPackedBuffer : verifyOperandBuffer)(*this, type)) ||
      failed(verifyBufferOfSlot(*this, getBuffer(), getSlot())))
    return failure();
  if (getRowEnd() && type.getRows() % chip::kMmaRows != 0)
    return emitOpError() << "can stop early only in a buffer of a multiple of "
                         << chip::kMmaRows << " rows";
  ScheduleAttr schedule = (*this)->getParentOfType<LaunchOp>().getSchedule();
  if (getMulticast() && schedule.getSplitK() > 1)
    return emitOpError("cannot multicast in a cluster that splits K");
  int64_t parts = schedule.getClusterSize();
  if (getMulticast() && type.getRows() % (parts * chip::kSwizzleRows) != 0)
    return emitOpError() << "cannot divide " << type.getRows() << " rows among "
                         << parts << " CTAs in multiples of "
                         << chip::kSwizzleRows;
  return verifyAccess(*this, getSource(), getIndices(), type.getElementType());
}

LogicalResult CopyRowsOp::verify() {
  BufferType type = getBuffer().getType();
  if (failed(verifyOperandBuffer(*this, type)) ||
      failed(verifyBufferOfSlot(*this, getBuffer(), getSlot())))
    return failure();
  if (getFirst() % chip::kMmaRows != 0 || getFirst() >= type.getRows())
    return emitOpError() << "must start at a multiple of " << chip::kMmaRows
                         << " within its buffer";
  return verifyAccess(*this, getSource(), {getRow(), getColumn()},
                      type.getElementType());
}

LogicalResult CopyScalesOp::verify() {
  if (failed(verifyScaleBuffer(*this, getBuffer().getType())) ||
      failed(verifyBufferOfSlot(*this, getBuffer(), getSlot())))
    return failure();
  if (getBlocks() > 1 &&
      (!getScaling() || getBuffer().getType().getRows() % getBlocks() != 0))
    return emitOpError(
        "takes blocks only with a scaling, and a buffer that they divide");
  Type held = getBuffer().getType().getElementType();
  if (held.isInteger() && getBlocks() > 1 &&
      !getSource().getType().getElementType().isInteger())
    return emitOpError("copies words of exponents for one block at a time");
  if (held.isFloat(16) && held != getSource().getType().getElementType())
    return emitOpError("needs a buffer of f32, or of the source's type");
  return verifyScaleSource(*this, held);
}

LogicalResult ClearOp::verify() {
  if (auto role = (*this)->getParentOfType<RoleOp>(); role && role.isConsumer())
    return emitOpError("must not be in a consumer");
  return verifyAccess(*this, getDestination(), getIndices(),
                      getDestination().getType().getElementType());
}

LogicalResult CopyOutOp::verify() {
  if (!getValue().getType().isMatrix())
    return emitOpError("needs a buffer that is a matrix");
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

template <typename StartOp>
static LogicalResult verifyProduct(StartOp op) {
  BufferType lhs = op.getLhs().getType(), rhs = op.getRhs().getType();
  if (failed(verifyOperandBuffer(op, rhs)) ||
      failed(verifyRangeOfK(op, op.getFirst(), op.getDepth())))
    return failure();
  VectorType product = op.getType().getResult();
  if (product.getRank() != 2 || !product.getElementType().isF32() ||
      product.getDimSize(0) > lhs.getRows() ||
      product.getDimSize(1) > rhs.getRows())
    return op.emitOpError() << "gives an f32 product of at most "
                            << lhs.getRows() << "x" << rhs.getRows();
  if (failed(verifyFirst(op, op.getLhsRow(), chip::kSwizzleRows,
                         lhs.getRows() - product.getDimSize(0))) ||
      failed(verifyFirst(op, op.getRhsRow(), chip::kSwizzleRows,
                         rhs.getRows() - product.getDimSize(1))))
    return failure();
  Value pending = op.getResult();
  if (!pending.use_empty() &&
      !(pending.hasOneUse() && isa<MmaWaitOp>(*pending.user_begin())))
    return op.emitOpError("must be used by one 'fp8gemm.mma.wait' alone");
  return success();
}

LogicalResult MmaStartOp::verify() {
  if (failed(verifyOperandBuffer(*this, getLhs().getType())))
    return failure();
  if (getAccumulate() && !getRegisters())
    return emitOpError("needs a value to accumulate in");
  return verifyProduct(*this);
}

LogicalResult MmaStartPackedOp::verify() {
  BufferType words = getLhs().getType();
  if (failed(verifyPackedBuffer(*this, words)))
    return failure();
  BufferType expected;
  if (getPacking().foldsScales())
    expected = BufferType::get(getContext(), {words.getRows()},
                               words.getElementType(), /*swizzle=*/0);
  if ((getExponents() ? getExponents().getType() : nullptr) != expected)
    return emitOpError(
        "needs a word of exponents for each row of mxfp4, and none for int4");
  return verifyProduct(*this);
}

LogicalResult ReadScalesOp::verify() {
  if (failed(verifyScaleBuffer(*this, getBuffer().getType())))
    return failure();
  if (getType().getElementType().isInteger() !=
      getBuffer().getType().getElementType().isInteger())
    return emitOpError("gives f32 from floats, and i32 from i32");
  int64_t covered = getBuffer().getType().getRows() * getRun();
  int64_t size = getSizeAlong(getType(), getAxis());
  if (size > covered)
    return emitOpError() << "has scales for only " << covered << " "
                         << stringifyAxis(getAxis());
  return verifyFirst(*this, getFirst(), size, covered - size);
}

LogicalResult WriteOp::verify() {
  VectorType value = getValue().getType();
  BufferType buffer = getBuffer().getType();
  SmallVector<int64_t, 2> shape(value.getShape());
  if (getTransposed()) {
    if (!value.getElementType().isFloat(16))
      return emitOpError("transposes only elements of 16 bits");
    std::swap(shape[0], shape[1]);
  }
  if (ArrayRef(shape) != buffer.getShape() ||
      value.getElementType() != buffer.getElementType())
    return emitOpError("needs a buffer of the value's shape and type");
  return success();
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
  BufferType layers = getBuffer().getType();
  VectorType piece = getValue().getType();
  int64_t ctas =
      (*this)->getParentOfType<LaunchOp>().getSchedule().getClusterSize();
  if (!layers.isStack() || layers.getShape()[0] != ctas ||
      layers.getShape()[1] != piece.getDimSize(0) ||
      layers.getColumns() % chip::kMmaColumnStep != 0 ||
      piece.getDimSize(1) % layers.getColumns() != 0 || getShareCount() > ctas)
    return emitOpError() << "needs a buffer with a layer for each of " << ctas
                         << " CTAs, whose width cuts the piece into at most as "
                            "many slices of whole "
                         << chip::kMmaColumnStep << "-column blocks";
  return verifyBufferOfSlot(*this, getBuffer(), getSlot());
}

LogicalResult GatherOp::verify() {
  BufferType layers = getBuffer().getType();
  if (!layers.isStack() ||
      layers.getShape().drop_front() != getType().getShape())
    return emitOpError("needs a buffer whose layers have the result's shape");
  return success();
}

static LogicalResult verifyMaxima(Operation *op, BufferType layers,
                                  VectorType piece) {
  const int64_t shape[] = {piece.getDimSize(1),
                           kOutputScaleWidth / chip::kMmaRows,
                           chip::kWarpsPerWarpgroup};
  if (layers.getShape() != ArrayRef(shape))
    return op->emitOpError() << "needs a buffer of " << shape[0] << "x"
                             << shape[1] << "x" << shape[2];
  return success();
}

LogicalResult WriteMaxOp::verify() {
  return verifyMaxima(*this, getBuffer().getType(), getValue().getType());
}

LogicalResult ReadMaxOp::verify() {
  return verifyMaxima(*this, getBuffer().getType(), getType());
}
