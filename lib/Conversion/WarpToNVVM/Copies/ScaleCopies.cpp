// Copies of scales. Four bytes to a lane, cp.async takes any strides and any
// first row, so no layout of scales needs repacking. But it slows a large
// tile's consumers down, so there, scales that are adjacent and aligned go as
// one bulk copy, or under swap 16 bytes to a lane. Which applies is decided for
// each tile, on the device.

#include "ScaleCopies.h"

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Support/Quantization.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class ScaleCopy {
public:
  ScaleCopy(Emitter &emitter, CopyScalesOp op)
      : emitter(emitter), op(op), buffer(op.getBuffer().getType()),
        scaling(op.getScalingAttr()), scales(emitter, op.getSource()),
        along(scales.getRank() - (scaling ? 2 : 1)),
        start(getSharedAddress(emitter,
                               getSharedOffset(emitter, op.getBuffer()))) {}

  bool isLongLine();
  Value canCopyInBulk();
  void copyInBulk();
  Value canCopyInChunks();
  void copyInChunks();
  void copyByLanes(bool unrolled);
  void copyInOneBatch();
  bool holdsExponentWords() {
    return buffer.getElementType().isInteger() && scales.getElementBytes() == 1;
  }
  Value canCopyWords();
  void assembleWords();

private:
  Int getRow() { return emitter.of(op.getIndices()[along]); }
  int64_t getChunkEntries() const {
    return chip::kChunkBytes / buffer.getElementBytes();
  }
  Int isAligned();
  SmallVector<Value> locate(Int entry);
  Value getSource(Int first, int64_t columnsOn = 0);
  void forEachEntry(bool unrolled, function_ref<void(Value, Int)> copy);
  void copyEntry(Value own, Int first);

  Emitter &emitter;
  CopyScalesOp op;
  BufferType buffer;
  ScalingAttr scaling;
  GlobalArray scales;
  /// The dimension of the source that goes with the rows.
  int64_t along;
  Int start;
};
} // namespace

/// The indices of an entry of the buffer in the source, or past its end.
SmallVector<Value> ScaleCopy::locate(Int entry) {
  SmallVector<Value> indices(op.getIndices());
  if (indices.empty())
    return indices;
  auto toBlock = [&](Int position, int64_t side) {
    return ShapedType::isDynamic(side) ? emitter.i32(0) : position / side;
  };
  int64_t perBlock = buffer.getRows() / op.getBlocks();
  Int row = emitter.of(indices[along]) +
            (op.getBlocks() == 1 ? entry : entry % perBlock) * op.getStep();
  indices[along] = scaling ? toBlock(row, scaling.getRows()) : row;
  if (scaling)
    indices.back() = toBlock(emitter.of(indices.back()), scaling.getColumns());
  if (op.getBlocks() > 1)
    indices.back() = (emitter.of(indices.back()) + entry / perBlock)
                         .min(scales.getSize(along + 1) - 1);
  // The last block of K may end before its later scale blocks start.
  else if (scaling && scaling.getDepth() < kPromotionDepth)
    indices.back() =
        emitter.of(indices.back()).min(scales.getSize(along + 1) - 1);
  return indices;
}

/// Whether the copy is of one scale for each of many rows, and recurs in every
/// block of K. Only those repay a second way.
bool ScaleCopy::isLongLine() {
  return scaling && scaling.getRows() == 1 && scaling.variesAlongK() &&
         op.getStep() == 1 && op.getBlocks() == 1 &&
         op.getArrival() != Arrival::ByWarps &&
         !op.getSource().getDefiningOp<GatherRowsOp>() &&
         buffer.getRows() >= chip::kMmaRows &&
         buffer.getBytes() % chip::kTmaAlignment == 0;
}

/// Whether the scales lie side by side, from a multiple of 16 bytes on. Nothing
/// here changes along K.
Int ScaleCopy::isAligned() {
  return scales.hasAlignedLines(along) & (getRow() % getChunkEntries() == 0);
}

Value ScaleCopy::canCopyInBulk() {
  return isAligned() & (getRow() + buffer.getRows() <= scales.getSize(along));
}

Value ScaleCopy::canCopyInChunks() {
  return isAligned() & (scales.getSize(along) % getChunkEntries() == 0);
}

/// Each lane copies 16 bytes. Past the end, it repeats the last.
void ScaleCopy::copyInChunks() {
  int64_t unit = getChunkEntries(), count = buffer.getRows();
  for (int64_t first = 0; first < count; first += chip::kWarpSize * unit) {
    Int entry = getLane(emitter) * unit + first;
    emitter.ifThen(entry < count, [&] {
      SmallVector<Value> indices = locate(entry);
      indices[along] =
          emitter.of(indices[along]).min(scales.getSize(along) - unit);
      Value from = scales.getAddress(indices);
      Value to =
          toSharedPointer(emitter, start + entry * buffer.getElementBytes());
      NVVM::CpAsyncOp::create(emitter, to, from, chip::kChunkBytes,
                              NVVM::LoadCacheModifierKind::CG, Value());
    });
  }
}

void ScaleCopy::copyInBulk() {
  auto slot = op.getSlot().getDefiningOp<SlotAtOp>();
  Value barrier = toSharedPointer(
      emitter,
      nvgpu::MBarrierGetOp::create(emitter, emitter.getI32Type(),
                                   slot.getBarriers(), slot.getIndex()));
  Value from = scales.getAddress(locate(emitter.i32(0)));
  Value to = toClusterPointer(emitter, start);
  Value bytes = emitter.i32(buffer.getBytes());
  onOneLane(emitter, [&] {
    // The consumers read the old scales with ordinary loads.
    fenceAsyncProxy(emitter);
    NVVM::MBarrierExpectTxOp::create(emitter, barrier, bytes);
    NVVM::CpAsyncBulkGlobalToSharedClusterOp::create(emitter, to, from, barrier,
                                                     bytes, Value(), Value());
  });
}

/// The address of entry `first + lane`, or of a scale further along its row.
Value ScaleCopy::getSource(Int first, int64_t columnsOn) {
  SmallVector<Value> indices = locate(getLane(emitter) + first);
  if (columnsOn != 0)
    indices.back() = (emitter.of(indices.back()) + columnsOn)
                         .min(scales.getSize(along + 1) - 1);
  if (!indices.empty())
    indices[along] = emitter.of(indices[along]).min(scales.getSize(along) - 1);
  return scales.getAddress(indices);
}

/// Copies that entry to the lane's `own` place, `first` further on.
void ScaleCopy::copyEntry(Value own, Int first) {
  Value from = getSource(first);
  Value to = LLVM::GEPOp::create(emitter, own.getType(),
                                 buffer.getElementType(), own, Value(first));
  // The next blocks' words lie beside this one.
  if (holdsExponentWords())
    return ptx::copyWord(emitter, to, from);
  if (op.getArrival() == Arrival::ByLanes) {
    NVVM::CpAsyncOp::create(emitter, to, from, buffer.getElementBytes(),
                            NVVM::LoadCacheModifierKind::CA, Value());
    return;
  }
  Value scale = LLVM::LoadOp::create(emitter, scales.getElementType(), from);
  if (buffer.getElementType().isF32())
    scale = quantization::widenScale(emitter, scale);
  LLVM::StoreOp::create(emitter, scale, to);
}

/// Each lane takes every 32nd entry, as `copyEntry` names them.
void ScaleCopy::forEachEntry(bool unrolled,
                             function_ref<void(Value, Int)> copy) {
  // One pointer and constant steps from it take the fewest registers.
  Int lane = getLane(emitter);
  Value own = toSharedPointer(emitter, start + lane * buffer.getElementBytes());
  int64_t count = buffer.getRows();
  auto copyIfAny = [&](Int first) {
    emitter.ifThen(lane + first < count, [&] { copy(own, first); });
  };
  if (!unrolled) {
    emitter.loop(emitter.i32(0), emitter.i32(count),
                 emitter.i32(chip::kWarpSize), {}, [&](Int first, ValueRange) {
                   forbidUnrolling(emitter.getInsertionBlock()->getParentOp());
                   copyIfAny(first);
                   return SmallVector<Value>();
                 });
    return;
  }
  for (int64_t first = 0; first < count; first += chip::kWarpSize) {
    if (first + chip::kWarpSize <= count)
      copy(own, emitter.i32(first));
    else
      copyIfAny(emitter.i32(first));
  }
}

void ScaleCopy::copyByLanes(bool unrolled) {
  forEachEntry(unrolled, [&](Value own, Int first) { copyEntry(own, first); });
}

/// Whether each row's four exponents are an aligned word of the source.
Value ScaleCopy::canCopyWords() {
  int64_t bytes = buffer.getElementBytes();
  Int column = emitter.of(op.getIndices().back()) / scaling.getColumns();
  return scales.hasAlignedLines(along + 1, bytes) & (column % bytes == 0) &
         (column + bytes <= scales.getSize(along + 1));
}

void ScaleCopy::assembleWords() {
  forEachEntry(/*unrolled=*/false, [&](Value own, Int first) {
    Int word = emitter.i32(0);
    for (int64_t byte = 0; byte < buffer.getElementBytes(); ++byte) {
      Value exponent = LLVM::LoadOp::create(emitter, scales.getElementType(),
                                            getSource(first, byte));
      word = word | emitter.of(arith::ExtUIOp::create(
                        emitter, emitter.getI32Type(), exponent))
                        << CHAR_BIT * byte;
    }
    Value to = LLVM::GEPOp::create(emitter, own.getType(),
                                   buffer.getElementType(), own, Value(first));
    LLVM::StoreOp::create(emitter, word, to);
  });
}

/// For scales that pass through registers in every block of K. ptxas moves no
/// load ahead of a store, so each would wait for the one before. Here all that
/// the slot needs of the source are loaded before any is stored.
void ScaleCopy::copyInOneBatch() {
  int64_t count = buffer.getRows();
  SmallVector<Value> loaded;
  for (int64_t first = 0; first < count; first += chip::kWarpSize)
    loaded.push_back(LLVM::LoadOp::create(emitter, scales.getElementType(),
                                          getSource(emitter.i32(first))));

  for (CopyScalesOp other : op->getBlock()->getOps<CopyScalesOp>())
    if (other.getSource() == op.getSource() && other.getSlot() == op.getSlot())
      emitter.setInsertionPointAfter(other);
  Int entry = getLane(emitter);
  for (Value stored : loaded) {
    emitter.ifThen(entry < count, [&] {
      Value to =
          toSharedPointer(emitter, start + entry * buffer.getElementBytes());
      LLVM::StoreOp::create(emitter, quantization::widenScale(emitter, stored),
                            to);
    });
    entry = entry + chip::kWarpSize;
  }
}

void mlir::fp8gemm::lowerScaleCopy(Emitter &emitter, CopyScalesOp op) {
  ScaleCopy copy(emitter, op);
  ScheduleAttr schedule = op->getParentOfType<LaunchOp>().getSchedule();
  bool isWords = op.getArrival() == Arrival::ByLanes;
  // Unrolled, a table's addresses would crowd this warp's registers. ptxas then
  // spills, or splits live ranges all over the kernel, the consumers'
  // accumulators included.
  auto byLanes = [&] {
    copy.copyByLanes(/*unrolled=*/op.getBlocks() == 1 &&
                     op.getArrival() != Arrival::ByLanesAndWarps);
  };
  if (copy.holdsExponentWords())
    emitter.ifThen(
        copy.canCopyWords(), [&] { copy.copyByLanes(/*unrolled=*/true); },
        [&] { copy.assembleWords(); });
  else if (copy.isLongLine() && isWords && sparesConsumers(schedule))
    emitter.ifThen(copy.canCopyInBulk(), [&] { copy.copyInBulk(); }, byLanes);
  else if (copy.isLongLine() && schedule.getSwap())
    emitter.ifThen(
        copy.canCopyInChunks(), [&] { copy.copyInChunks(); },
        [&] { copy.copyByLanes(/*unrolled=*/false); });
  else if (op.getScaling() && op.getBlocks() == 1 &&
           op.getArrival() == Arrival::ByWarps)
    copy.copyInOneBatch();
  else
    byLanes();
}

void mlir::fp8gemm::awaitScalesAtExit(RoleOp role) {
  if (!contains<CopyRowsOp, CopyScalesOp>(role))
    return;
  Emitter emitter(role);
  emitter.setInsertionPointToEnd(role.getBody());
  NVVM::CpAsyncCommitGroupOp::create(emitter);
  NVVM::CpAsyncWaitGroupOp::create(emitter, 0);
}
