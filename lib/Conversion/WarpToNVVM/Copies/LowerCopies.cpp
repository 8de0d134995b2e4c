// Implements the copies that need no fragments: tiles by TMA, gathered rows and
// scales by cp.async, single numbers, and zeros.

#include "Clearing.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "GroupMaps.h"
#include "RowCopies.h"
#include "ScaleCopies.h"
#include "TensorMaps.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Utils/TmaStrides.h"
#include "fp8gemm/Schedule/Budget.h"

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

/// Fetching the next block of K along with each hides some latency. But FP8
/// weights that come straight from device memory come sooner without, if there
/// are stages enough: in a short tile that streams them, or a small one that is
/// claimed, and so has no neighbour to fetch them.
static bool gainsByFetchingAhead(CopyInOp op) {
  ScheduleAttr schedule = op->getParentOfType<LaunchOp>().getSchedule();
  bool isStreamed = op.getStreaming() && schedule.getTileM() <= chip::kMmaRows;
  bool isClaimed = schedule.getDynamic() &&
                   op.getSource().getType().getRank() == 3 &&
                   schedule.getTileM() * schedule.getTileN() <= kLargeTile;
  return !(isStreamed || isClaimed) ||
         !op.getBuffer().getType().getElementType().isFloat(8);
}

/// Loads the buffer `height` rows at a time, until `rowEnd` if there is one.
static void loadBoxes(Emitter &emitter, CopyInOp op, int64_t height,
                      Value rowEnd) {
  BufferType buffer = op.getBuffer().getType();
  int64_t parts = 1;
  if (op.getMulticast())
    parts = op->getParentOfType<LaunchOp>().getSchedule().getClusterSize();
  Value receivers;
  if (parts > 1)
    receivers = emitter.constant(emitter.getI16Type(), (1 << parts) - 1);

  Int ownRow = getRankInCluster(emitter, parts) * (height / parts);
  TmaBox box = TmaBox::get(emitter, op.getSource(), op.getIndices(), buffer,
                           height / parts, /*written=*/false,
                           /*rowEnd=*/nullptr, gainsByFetchingAhead(op));
  Int tileRow = emitter.of(op.getRow());
  Int start = getSharedOffset(emitter, op.getBuffer());
  auto slot = op.getSlot().getDefiningOp<SlotAtOp>();

  // The last box is live only if all are, and then they are loaded as one.
  for (int64_t first = 0; first < buffer.getRows() - (rowEnd ? height : 0);
       first += height) {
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
    if (rowEnd)
      emitter.ifThen(tileRow + first < emitter.of(rowEnd), load);
    else
      load();
  }
}

static void lower(Emitter &emitter, CopyInOp op) {
  int64_t rows = op.getBuffer().getType().getRows();
  auto loadAll = [&] { loadBoxes(emitter, op, rows, /*rowEnd=*/Value()); };
  if (!op.getRowEnd())
    return loadAll();
  Int lastBox = emitter.of(op.getRow()) + (rows - chip::kMmaRows);
  emitter.ifThen(lastBox < emitter.of(op.getRowEnd()), loadAll, [&] {
    loadBoxes(emitter, op, chip::kMmaRows, op.getRowEnd());
  });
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
    fenceAsyncProxy(emitter);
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

static void lower(Emitter &emitter, LoadNumberOp op) {
  Value number = GlobalArray(emitter, op.getSource()).load(op.getIndices());
  // So that ptxas knows it to be uniform. A shuffle moves 32 bits.
  auto halves = VectorType::get(op.getType().getIntOrFloatBitWidth() / 32,
                                emitter.getI32Type());
  Value bits = LLVM::BitcastOp::create(emitter, halves, number);
  for (int64_t half : llvm::seq(halves.getNumElements())) {
    Value position = emitter.i32(half);
    Int own =
        emitter.of(LLVM::ExtractElementOp::create(emitter, bits, position));
    bits = LLVM::InsertElementOp::create(
        emitter, bits, broadcast(emitter, own, emitter.i32(0)), position);
  }
  op.replaceAllUsesWith(
      Value(LLVM::BitcastOp::create(emitter, op.getType(), bits)));
}

static void lower(Emitter &emitter, ClearOp op) { lowerClear(emitter, op); }

static void lower(Emitter &emitter, CopyRowsOp op) {
  lowerRowCopy(emitter, op);
}

static void lower(Emitter &emitter, CopyScalesOp op) {
  lowerScaleCopy(emitter, op);
}

template <typename CopyOp>
static LogicalResult lowerCopy(CopyOp op, PatternRewriter &rewriter) {
  if (!hasPlacedBuffers(op))
    return rewriter.notifyMatchFailure(op, kUnplacedBuffers);
  for (Value operand : op->getOperands())
    if (auto view = operand.getDefiningOp<GroupMatrixOp>();
        view &&
        !(view.getPrevious() && view->getParentOfType<LaunchOp>().getGrid()))
      return rewriter.notifyMatchFailure(
          op, "a group_matrix must be in a role, of a launch that has a grid");
  for (Type type : op->getOperandTypes())
    if (isa<CopyInOp, CopyOutOp>(*op) && !mayHaveTmaStrides(type))
      return rewriter.notifyMatchFailure(op, [&](Diagnostic &reason) {
        reason
            << "TMA cannot address " << type
            << ": the innermost stride must be 1, and the others multiples of "
            << chip::kTmaAlignment << " bytes";
      });
  Emitter emitter(op, rewriter);
  lower(emitter, op);
  rewriter.eraseOp(op);
  return success();
}

namespace {
struct LowerCopies : fp8gemm::impl::LowerCopiesBase<LowerCopies> {
  LogicalResult runStep() override {
    getOperation().walk(awaitScalesAtExit);
    if (failed(rewriteEach<RoleOp>(getOperation(), trackPreviousGroups)))
      return failure();
    RewritePatternSet patterns(&getContext());
    patterns.add(lowerCopy<CopyInOp>)
        .add(lowerCopy<CopyRowsOp>)
        .add(lowerCopy<CopyScalesOp>)
        .add(lowerCopy<LoadNumberOp>)
        .add(lowerCopy<CopyOutOp>)
        .add(lowerCopy<ClearOp>)
        .add(lowerCopy<WriteNumberOp>)
        .add(lowerCopy<ReadNumberOp>);
    if (failed(lowerWithPatterns(getOperation(), std::move(patterns))))
      return failure();
    getOperation().walk([](GroupMatrixOp view) {
      if (view->use_empty())
        view.erase();
    });
    return success();
  }
};
} // namespace
