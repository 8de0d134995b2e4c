// Between fragments and shared memory: reading scales, and writing output.

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Layout.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

/// Reads each scale once, however many registers it stands for.
static Fragment readScales(Emitter &emitter, ReadScalesOp op,
                           FragmentsOf<ReadScalesOp>) {
  BufferType buffer = op.getBuffer().getType();
  Value scales = viewShared(emitter, getSharedOffset(emitter, op.getBuffer()),
                            buffer.getShape(), buffer.getElementType());
  bool overRows = op.getAxis() == Axis::Rows;
  int64_t run = op.getRun();
  // Aligned stretches of this length have one scale.
  int64_t stretch = std::gcd(run, getSizeAlong(op.getType(), op.getAxis()));

  // Where a thread's position cannot change the scale, leave it out.
  Int position = emitter.of(op.getFirst());
  Int thread = getThreadInWarpgroup(emitter);
  int64_t span = overRows ? layout::kRowsPerWarp : layout::kBlockSide;
  if (stretch % span != 0) {
    stretch = 1;
    position = position + (overRows ? layout::getThreadRow(thread)
                                    : layout::getThreadColumn(thread));
  } else if (overRows && stretch < chip::kMmaRows) {
    position = position + layout::getWarpRow(thread);
  }

  Fragment fragment;
  DenseMap<int64_t, Value> loaded;
  int64_t count = countRegisters(op.getType());
  for (int64_t index = 0; index < count; ++index) {
    int64_t distance = overRows ? layout::getRegisterRow(index)
                                : layout::getRegisterColumn(index);
    distance -= distance % stretch;
    Value &scale = loaded[distance];
    if (!scale) {
      scale = memref::LoadOp::create(
          emitter, scales,
          Value((position + distance).divideTerms(run).toIndex()));
      if (scale.getType().isFloat(16))
        scale = arith::ExtFOp::create(emitter, emitter.getF32Type(), scale);
    }
    fragment.push_back(scale);
  }
  return fragment;
}

static Value packPair(Emitter &emitter, ValueRange fragment, int64_t index) {
  Value pair = LLVM::PoisonOp::create(
      emitter, VectorType::get({2}, fragment.front().getType()));
  for (int64_t half : {0, 1})
    pair = LLVM::InsertElementOp::create(emitter, pair, fragment[index + half],
                                         emitter.i32(half));
  return pair;
}

namespace {
/// Pointers into a swizzled buffer, at steps from a thread's own place in it.
class SwizzledCursor {
public:
  /// `byte` is less than the narrowest swizzle, and steps are multiples of it,
  /// so that the swizzle is computed once and a step is a constant XOR.
  SwizzledCursor(Emitter &emitter, TypedValue<BufferType> buffer, Int row,
                 Int byte, bool transposed)
      : emitter(emitter), type(buffer.getType()), transposed(transposed),
        start(getSharedAddress(emitter, getSharedOffset(emitter, buffer))),
        place(layout::getSwizzledOffset(row, byte, type.getSwizzle())) {}

  /// The pointer for the register `index`, which begins a block.
  Value getPointer(int64_t index) const {
    int64_t down = layout::getRegisterRow(index);
    int64_t across = layout::getRegisterColumn(index);
    if (transposed)
      std::swap(down, across);
    auto [flip, distance] = layout::getSwizzledStep(
        down, type.getBytes(across), type.getSwizzle(), type.getPanelBytes());
    return toSharedPointer(emitter, start + (place ^ flip) + distance);
  }

private:
  Emitter &emitter;
  BufferType type;
  bool transposed;
  Int start, place;
};
} // namespace

static void writeHalves(Emitter &emitter, const SwizzledCursor &cursor,
                        ValueRange fragment, NVVM::MMALayout order) {
  auto shape = NVVM::LdStMatrixShapeAttr::get(
      emitter.getContext(), layout::kBlockSide, layout::kBlockSide);
  constexpr int64_t kRegistersPerStore = layout::getRegistersPerStore(2);
  auto count = static_cast<int64_t>(fragment.size());
  for (int64_t first = 0; first < count; first += kRegistersPerStore) {
    SmallVector<Value> blocks;
    for (int64_t index = first;
         index < std::min(count, first + kRegistersPerStore); index += 2)
      blocks.push_back(LLVM::BitcastOp::create(
          emitter, emitter.getI32Type(), packPair(emitter, fragment, index)));
    NVVM::StMatrixOp::create(emitter, cursor.getPointer(first), blocks, order,
                             shape, NVVM::LdStMatrixEltType::B16);
  }
}

/// Each thread stores its own two neighbouring elements at a time.
static void writePairs(Emitter &emitter, const SwizzledCursor &cursor,
                       BufferType buffer, ValueRange fragment) {
  int64_t bytes = buffer.getElementBytes();
  int64_t count = chip::getRegisterCount(buffer.getColumns());
  for (int64_t index = 0; index < count; index += 2) {
    Value pair =
        bytes == 1 ? fragment[index / 2] : packPair(emitter, fragment, index);
    LLVM::StoreOp::create(emitter, pair, cursor.getPointer(index),
                          /*alignment=*/2 * bytes);
  }
}

static void writePiece(Emitter &emitter, WriteOp op,
                       FragmentsOf<WriteOp> operands) {
  BufferType buffer = op.getBuffer().getType();
  Int thread = getThreadInWarpgroup(emitter);
  if (op.getTransposed()) {
    Int row = layout::getTransposedStoreRow(thread);
    SwizzledCursor cursor(emitter, op.getBuffer(), row,
                          layout::getTransposedStoreByte(thread),
                          /*transposed=*/true);
    return writeHalves(emitter, cursor, operands.getValue(),
                       NVVM::MMALayout::col);
  }
  Int row = layout::getStoreRow(thread, buffer.getElementBytes());
  Int byte = layout::getStoreByte(thread, buffer.getElementBytes());
  SwizzledCursor cursor(emitter, op.getBuffer(), row, byte,
                        /*transposed=*/false);
  if (layout::isStoredByMatrix(buffer.getElementBytes()))
    writeHalves(emitter, cursor, operands.getValue(), NVVM::MMALayout::row);
  else
    writePairs(emitter, cursor, buffer, operands.getValue());
}

void mlir::fp8gemm::populateSharedAccessPatterns(const TypeConverter &types,
                                                 RewritePatternSet &patterns) {
  patterns.add<FragmentPattern<ReadScalesOp, readScales>,
               FragmentPattern<WriteOp, writePiece>>(types,
                                                     patterns.getContext());
}
