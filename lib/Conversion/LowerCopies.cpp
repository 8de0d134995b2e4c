// Implements the copies that need no fragments: tiles by TMA, scales by
// cp.async, and single numbers.

#include "Memory.h"
#include "RingTraffic.h"
#include "TensorMaps.h"
#include "Threads.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/TmaStrides.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERCOPIES
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static SmallVector<Value> toIndices(ArrayRef<Int> coordinates) {
  return llvm::map_to_vector(coordinates, [](Int coordinate) -> Value {
    return coordinate.toIndex();
  });
}

static SmallVector<Value> toValues(ArrayRef<Int> coordinates) {
  return {coordinates.begin(), coordinates.end()};
}

static Value getMapPointer(Emitter &emitter, const TmaBox &box) {
  auto type = LLVM::LLVMPointerType::get(emitter.getContext());
  return UnrealizedConversionCastOp::create(emitter, type, Value(box.map))
      .getResult(0);
}

/// NVGPU has no cache hints.
static void emitStreamingLoad(Emitter &emitter, const TmaBox &box, Int offset,
                              SlotAtOp slot, Value receivers) {
  // What `createpolicy.fractional.L2::evict_first` gives for all of the data.
  constexpr int64_t kEvictFirst = 0x12F0000000000000;
  Value destination =
      toClusterPointer(emitter, getSharedAddress(emitter, offset));
  Value barrier = nvgpu::MBarrierGetOp::create(
      emitter, emitter.getI32Type(), slot.getBarriers(), slot.getIndex());
  Value map = getMapPointer(emitter, box);
  Value policy = emitter.i64(kEvictFirst);
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      emitter, destination, map, toValues(box.coordinates),
      toSharedPointer(emitter, barrier), ValueRange(), receivers, policy,
      NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false, NVVM::CTAGroupKindAttr(),
      Value());
}

/// NVGPU has no reducing store.
static void emitReducingStore(Emitter &emitter, const TmaBox &box, Int offset) {
  Value map = getMapPointer(emitter, box);
  NVVM::CpAsyncBulkTensorReduceOp::create(
      emitter, map, toSharedPointer(emitter, getSharedAddress(emitter, offset)),
      NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE,
      toValues(box.coordinates), Value());
}

static void lower(Emitter &emitter, CopyInOp op) {
  BufferType buffer = op.getBuffer().getType();
  int64_t parts = 1;
  if (op.getMulticast())
    parts = op->getParentOfType<LaunchOp>().getSchedule().getClusterSize();
  Value receivers;
  if (parts > 1)
    receivers = emitter.constant(emitter.getI16Type(), (1 << parts) - 1);

  // To be able to stop early, it loads the tile in several runs of rows.
  int64_t run = op.getRowEnd() ? chip::kMmaRows : buffer.getRows();
  Int ownRow = getRankInCluster(emitter, parts) * (run / parts);
  TmaBox box = TmaBox::get(emitter, op.getSource(), op.getIndices(), buffer,
                           run / parts, /*written=*/false);
  Int tileRow = emitter.of(op.getRow());
  Int start = getSharedOffset(emitter, op.getBuffer());
  auto slot = op.getSlot().getDefiningOp<SlotAtOp>();

  for (int64_t first = 0; first < buffer.getRows(); first += run) {
    auto load = [&] {
      Int row = ownRow + first;
      box.coordinates[1] = tileRow + row;
      Int offset = start + row * buffer.getSwizzle();
      onOneLane(emitter, [&] {
        if (op.getStreaming())
          return emitStreamingLoad(emitter, box, offset, slot, receivers);
        Value destination = box.view(emitter, offset);
        nvgpu::TmaAsyncLoadOp::create(emitter, destination, slot.getBarriers(),
                                      box.map, toIndices(box.coordinates),
                                      slot.getIndex(), receivers, Value());
      });
    };
    if (op.getRowEnd())
      emitter.ifThen(tileRow + first < emitter.of(op.getRowEnd()), load);
    else
      load();
  }
}

/// The address of the scale of the row `distance` below the tile's first.
static Value getScaleAddress(Emitter &emitter, CopyScalesOp op,
                             const GlobalArray &scales, Int distance) {
  SmallVector<Value> indices(op.getIndices());
  if (indices.empty())
    return scales.getAddress(indices);
  auto toBlock = [&](Int position, int64_t side) {
    return ShapedType::isDynamic(side) ? emitter.i32(0) : position / side;
  };
  ScalingAttr scaling = op.getScalingAttr();
  int64_t along = scales.getRank() - (scaling ? 2 : 1);
  Int row = emitter.of(indices[along]) + distance;
  if (scaling) {
    row = toBlock(row, scaling.getRows());
    indices.back() = toBlock(emitter.of(indices.back()), scaling.getColumns());
  }
  indices[along] = row.min(scales.getSize(along) - 1);
  return scales.getAddress(indices);
}

/// Each lane copies every 32nd scale. Unlike TMA, that takes any strides and
/// any first row, so no layout of scales needs repacking.
static void lower(Emitter &emitter, CopyScalesOp op) {
  BufferType buffer = op.getBuffer().getType();
  GlobalArray scales(emitter, op.getSource());
  Int start =
      getSharedAddress(emitter, getSharedOffset(emitter, op.getBuffer()));

  // One pointer and constant steps from it take the fewest registers.
  Value own = toSharedPointer(emitter, start + getLane(emitter) *
                                                   buffer.getElementBytes());

  int64_t count = buffer.getRows();
  for (int64_t first = 0; first < count; first += chip::kWarpSize) {
    Int entry = getLane(emitter) + first;
    Value from = getScaleAddress(emitter, op, scales, entry * op.getStep());
    Value to =
        LLVM::GEPOp::create(emitter, own.getType(), buffer.getElementType(),
                            own, Value(emitter.i32(first)));
    auto copy = [&] {
      if (isAsynchronous(op)) {
        NVVM::CpAsyncOp::create(emitter, to, from, buffer.getElementBytes(),
                                NVVM::LoadCacheModifierKind::CA, Value());
        return;
      }
      Value narrow = LLVM::LoadOp::create(
          emitter, op.getSource().getType().getElementType(), from);
      LLVM::StoreOp::create(
          emitter,
          arith::ExtFOp::create(emitter, buffer.getElementType(), narrow), to);
    };
    if (first + chip::kWarpSize <= count)
      copy();
    else
      emitter.ifThen(entry < count, copy);
  }
}

static void lower(Emitter &emitter, CopyOutOp op) {
  BufferType buffer = op.getValue().getType();
  TmaBox box =
      TmaBox::get(emitter, op.getDestination(), op.getIndices(), buffer,
                  buffer.getRows(), /*written=*/true, op.getRowEnd());
  Int firstColumn = box.coordinates.front();
  Int start = getSharedOffset(emitter, op.getValue());

  onOneLane(emitter, [&] {
    // TMA does not see ordinary stores without this. One fence here, after the
    // ring's barrier, spares every consumer thread its own.
    NVVM::FenceProxyOp::create(
        emitter, NVVM::ProxyKind::async_shared,
        NVVM::SharedSpaceAttr::get(op.getContext(),
                                   NVVM::SharedSpace::shared_cta));
    int64_t panels = buffer.getColumns() / buffer.getPanelColumns();
    for (int64_t panel = 0; panel < panels; ++panel) {
      box.coordinates.front() = firstColumn + panel * buffer.getPanelColumns();
      Int offset = start + panel * buffer.getPanelBytes();
      if (op.getAdd()) {
        emitReducingStore(emitter, box, offset);
        continue;
      }
      Value source = box.view(emitter, offset);
      nvgpu::TmaAsyncStoreOp::create(emitter, source, box.map,
                                     toIndices(box.coordinates), Value());
    }
    NVVM::CpAsyncBulkCommitGroupOp::create(emitter);
    NVVM::CpAsyncBulkWaitGroupOp::create(emitter, 0,
                                         /*read=*/emitter.getUnitAttr());
  });
}

static Value getPointer(Emitter &emitter, Value buffer) {
  return toSharedPointer(
      emitter, getSharedAddress(emitter, getSharedOffset(emitter, buffer)));
}

static void lower(Emitter &emitter, WriteNumberOp op) {
  Value pointer = getPointer(emitter, op.getBuffer());
  onOneLane(emitter,
            [&] { LLVM::StoreOp::create(emitter, op.getValue(), pointer); });
}

static void lower(Emitter &emitter, ReadNumberOp op) {
  Int number = emitter.of(LLVM::LoadOp::create(
      emitter, op.getType(), getPointer(emitter, op.getBuffer())));
  // So that ptxas knows it to be uniform.
  op.replaceAllUsesWith(Value(broadcast(emitter, number, emitter.i32(0))));
}

static LogicalResult checkStrides(Operation *op) {
  if (isa<CopyScalesOp>(op))
    return success();
  for (Type type : op->getOperandTypes())
    if (!mayHaveTmaStrides(type))
      return emitError(op->getLoc())
             << "TMA cannot address " << type
             << ": the innermost stride must be 1, and the others multiples of "
             << chip::kTmaAlignment << " bytes";
  return success();
}

template <typename CopyOp>
static LogicalResult lowerAll(Operation *root) {
  return rewriteEach<CopyOp>(root, [](CopyOp op) {
    if (failed(checkRingsAreLowered(op)) || failed(checkStrides(op)))
      return failure();
    Emitter emitter(op);
    lower(emitter, op);
    op.erase();
    return success();
  });
}

/// A warp must not exit under its own cp.async.
static void awaitScalesAtExit(RoleOp role) {
  if (!contains<CopyScalesOp>(role))
    return;
  Emitter emitter(role);
  emitter.setInsertionPointToEnd(role.getBody());
  NVVM::CpAsyncCommitGroupOp::create(emitter);
  NVVM::CpAsyncWaitGroupOp::create(emitter, 0);
}

namespace {
struct LowerCopies : fp8gemm::impl::LowerCopiesBase<LowerCopies> {
  void runOnOperation() override {
    Operation *function = getOperation();
    function->walk(awaitScalesAtExit);
    if (failed(lowerAll<CopyInOp>(function)) ||
        failed(lowerAll<CopyScalesOp>(function)) ||
        failed(lowerAll<CopyOutOp>(function)) ||
        failed(lowerAll<WriteNumberOp>(function)) ||
        failed(lowerAll<ReadNumberOp>(function)))
      signalPassFailure();
  }
};
} // namespace
