// Copies of gathered rows. Hopper's TMA would need an instruction for each row,
// so they go by cp.async: eight lanes take the eight chunks of a row, and put
// them where TMA's swizzle would have.

#include "RowCopies.h"

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kChunksPerRow = kPromotionDepth / chip::kChunkBytes;
constexpr int64_t kRowsAtOnce = chip::kWarpSize / kChunksPerRow;

/// The address of the memory that `op` reads. The host checks that its rows are
/// whole chunks, which 32 bits can count.
static Value getBase(Emitter host, CopyRowsOp op) {
  Value source = op.getSource();
  if (auto view = source.getDefiningOp<GatherRowsOp>())
    source = view.getSource();
  int64_t last = cast<MemRefType>(source.getType()).getRank() - 1;
  Int fits = (host.stride(source, last) == 1) | (host.size(source, last) <= 1);
  Int span = host.i64(0);
  for (int64_t dimension = 0; dimension < last; ++dimension) {
    Int size = host.size(source, dimension);
    Int stride = host.stride(source, dimension);
    fits = fits & ((stride % chip::kChunkBytes == 0) | (size <= 1));
    span = span + (size - 1) * stride;
  }
  fits = fits & (span < (chip::kChunkBytes << 32));
  if (!matchPattern(Value(fits), m_One()))
    cf::AssertOp::create(
        host, fits,
        "to be gathered, the rows of a must be dense, start on "
        "16-byte boundaries, and lie within 64 GiB");
  return AddressOp::create(host, source, /*written=*/false, /*aligned=*/true);
}

/// The chunk at which each of this lane's rows starts. They are looked up once
/// for a whole loop over K.
static SmallVector<Value> findRows(Emitter &emitter, CopyRowsOp op,
                                   int64_t count) {
  OpBuilder::InsertionGuard guard(emitter);
  Value rowEnd = op.getRowEnd();
  if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
      loop && loop.isDefinedOutsideOfLoop(op.getRow()) &&
      (!rowEnd || loop.isDefinedOutsideOfLoop(rowEnd)))
    emitter.setInsertionPoint(loop);

  GlobalArray source(emitter, op.getSource());
  Int end = source.getSize(0);
  if (rowEnd)
    end = end.min(emitter.of(rowEnd));
  Int own = emitter.of(op.getRow()) + getLane(emitter) / kChunksPerRow +
            op.getFirst();
  SmallVector<Value> chunks;
  for (int64_t row = 0; row < count; row += kRowsAtOnce) {
    Int offset = source.getOffset({(own + row).min(end - 1), emitter.i32(0)});
    chunks.push_back((offset / chip::kChunkBytes).toI32());
  }
  return chunks;
}

void mlir::fp8gemm::lowerRowCopy(Emitter &emitter, CopyRowsOp op) {
  int64_t first = op.getFirst();
  int64_t count =
      std::min(chip::kMmaRows, op.getBuffer().getType().getRows() - first);
  SmallVector<Value> chunks = findRows(emitter, op, count);

  auto copy = [&] {
    Int lane = getLane(emitter), chunk = lane % kChunksPerRow;
    Int column = emitter.of(op.getColumn()) + chunk * chip::kChunkBytes;
    Value base = getBase(getHostEmitter(emitter), op);
    base = LLVM::GEPOp::create(emitter, base.getType(), emitter.getI8Type(),
                               base, Value(column));
    // As from TMA, what lies past the end of K is zero.
    Value bytes;
    int64_t columns = op.getSource().getType().getDimSize(1);
    if (ShapedType::isDynamic(columns) || columns % kPromotionDepth != 0)
      bytes = (GlobalArray(emitter, op.getSource()).getSize(1) - column)
                  .clamp(0, chip::kChunkBytes);

    Int start =
        getSharedAddress(emitter, getSharedOffset(emitter, op.getBuffer()));
    for (auto [step, from] : llvm::enumerate(chunks)) {
      // All but the row's place in its swizzle pattern is a constant.
      int64_t row = first + static_cast<int64_t>(step) * kRowsAtOnce;
      Int line = lane / kChunksPerRow + row % chip::kSwizzleRows;
      Int inPattern =
          line * chip::kLineBytes + (chunk ^ line) * chip::kChunkBytes;
      int64_t pattern = (row - row % chip::kSwizzleRows) * chip::kLineBytes;
      ptx::copyChunk(emitter, start + inPattern + pattern, base, from, bytes);
    }
  };
  if (first > 0 && op.getRowEnd())
    emitter.ifThen(emitter.of(op.getRow()) + first < emitter.of(op.getRowEnd()),
                   copy);
  else
    copy();
}
