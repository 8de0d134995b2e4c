// Copies of scales. Four bytes to a lane, cp.async takes any strides and any
// first row, so no layout of scales needs repacking. But it slows a large
// tile's consumers down, so there, scales that are adjacent and aligned go as
// one bulk copy. Which applies is decided for each tile, on the device.

#include "ScaleCopies.h"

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

  bool mayBeBulk();
  Value isBulk();
  void copyInBulk();
  void copyByLanes();
  void copyInOneBatch();

private:
  SmallVector<Value> locate(Int entry);
  Value getSource(Int first);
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

/// Only copies that recur in every block of K repay the second way.
bool ScaleCopy::mayBeBulk() {
  return sparesConsumers(op->getParentOfType<LaunchOp>().getSchedule()) &&
         scaling && scaling.getRows() == 1 && scaling.variesAlongK() &&
         op.getStep() == 1 && op.getBlocks() == 1 &&
         op.getArrival() == Arrival::ByLanes &&
         !op.getSource().getDefiningOp<GatherRowsOp>() &&
         buffer.getRows() >= chip::kMmaRows &&
         buffer.getBytes() % chip::kTmaAlignment == 0;
}

Value ScaleCopy::isBulk() {
  // Nothing here changes along K.
  int64_t unit = chip::kTmaAlignment / buffer.getElementBytes();
  Int fits = scales.getStride(along) == 1;
  for (int64_t dimension = 0; dimension < scales.getRank(); ++dimension)
    if (dimension != along)
      fits = fits & (scales.getStride(dimension) % unit == 0);

  SmallVector<Value> origin(scales.getRank(), emitter.i32(0));
  Int base = emitter.of(LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(),
                                                 scales.getAddress(origin)));
  Int row = emitter.of(op.getIndices()[along]);
  Int isAligned = (base % chip::kTmaAlignment | row % unit) == 0;
  Int isInside = row + buffer.getRows() <= scales.getSize(along);
  return fits & isAligned & isInside;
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

/// The address of entry `first + lane`.
Value ScaleCopy::getSource(Int first) {
  SmallVector<Value> indices = locate(getLane(emitter) + first);
  if (!indices.empty())
    indices[along] = emitter.of(indices[along]).min(scales.getSize(along) - 1);
  return scales.getAddress(indices);
}

/// Copies that entry to the lane's `own` place, `first` further on.
void ScaleCopy::copyEntry(Value own, Int first) {
  Value from = getSource(first);
  Value to = LLVM::GEPOp::create(emitter, own.getType(),
                                 buffer.getElementType(), own, Value(first));
  if (op.getArrival() == Arrival::ByLanes) {
    NVVM::CpAsyncOp::create(emitter, to, from, buffer.getElementBytes(),
                            NVVM::LoadCacheModifierKind::CA, Value());
    return;
  }
  Value narrow = LLVM::LoadOp::create(emitter, scales.getElementType(), from);
  LLVM::StoreOp::create(emitter, quantization::widenScale(emitter, narrow), to);
}

/// Each lane copies every 32nd scale.
void ScaleCopy::copyByLanes() {
  // One pointer and constant steps from it take the fewest registers.
  Int lane = getLane(emitter);
  Value own = toSharedPointer(emitter, start + lane * buffer.getElementBytes());
  int64_t count = buffer.getRows();
  auto copyIfAny = [&](Int first) {
    emitter.ifThen(lane + first < count, [&] { copyEntry(own, first); });
  };
  // Unrolled, a table's addresses would crowd this warp's registers. ptxas then
  // spills, or splits live ranges all over the kernel, the consumers'
  // accumulators included.
  if (op.getBlocks() > 1) {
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
      copyEntry(own, emitter.i32(first));
    else
      copyIfAny(emitter.i32(first));
  }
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
  if (copy.mayBeBulk())
    emitter.ifThen(
        copy.isBulk(), [&] { copy.copyInBulk(); }, [&] { copy.copyByLanes(); });
  else if (op.getScaling() && op.getBlocks() == 1 &&
           op.getArrival() == Arrival::ByWarps)
    copy.copyInOneBatch();
  else
    copy.copyByLanes();
}

void mlir::fp8gemm::awaitScalesAtExit(RoleOp role) {
  if (!contains<CopyRowsOp, CopyScalesOp>(role))
    return;
  Emitter emitter(role);
  emitter.setInsertionPointToEnd(role.getBody());
  NVVM::CpAsyncCommitGroupOp::create(emitter);
  NVVM::CpAsyncWaitGroupOp::create(emitter, 0);
}
