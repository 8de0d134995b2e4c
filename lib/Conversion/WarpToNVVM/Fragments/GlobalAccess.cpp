// Between fragments and global memory, one element at a time. This is the way
// for what TMA cannot address.

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Layout.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The elements of a memref that a thread's fragment of a piece stands for.
class Elements {
public:
  Elements(Emitter &emitter, Value memref, ValueRange origin, bool transposed,
           bool written)
      : array(emitter, memref, written), outer(origin.drop_back(2)),
        transposed(transposed), row(emitter.of(origin.drop_back().back())),
        column(emitter.of(origin.back())),
        rows(array.getSize(array.getRank() - 2)),
        columns(array.getSize(array.getRank() - 1)) {
    Int thread = getThreadInWarpgroup(emitter);
    Int down = layout::getThreadRow(thread);
    Int across = layout::getThreadColumn(thread);
    row = row + (transposed ? across : down);
    column = column + (transposed ? down : across);
  }

  void endAt(Int rowEnd) { rows = rows.min(rowEnd); }

  /// From here on, only every 128th column exists, and is one of the memref's.
  void keepOnePerBlock() { columnStep = kOutputScaleWidth; }

  /// Along the memref's rows, from the thread's first element.
  int64_t getColumnOffset(int64_t index) const {
    return transposed ? layout::getRegisterRow(index)
                      : layout::getRegisterColumn(index);
  }

  Value exists(int64_t index) const {
    Int rowExists = getRow(index) < rows;
    Int isKept = (column + getColumnOffset(index)) % columnStep == 0;
    return rowExists & isKept & (getColumn(index) < columns);
  }

  Value getAddress(int64_t index) const {
    SmallVector<Value> indices(outer);
    indices.push_back(getRow(index));
    indices.push_back(getColumn(index));
    return array.getAddress(indices);
  }

private:
  Int getRow(int64_t index) const {
    return row + (transposed ? layout::getRegisterColumn(index)
                             : layout::getRegisterRow(index));
  }
  Int getColumn(int64_t index) const {
    return (column + getColumnOffset(index)) / columnStep;
  }

  GlobalArray array;
  SmallVector<Value> outer;
  bool transposed;
  Int row, column, rows, columns;
  int64_t columnStep = 1;
};
} // namespace

static Value loadElement(Emitter &emitter, const Elements &elements,
                         int64_t index, Type type) {
  Value exists = elements.exists(index);
  return ptx::loadIf(emitter, exists, elements.getAddress(index), type);
}

static Fragment loadPiece(Emitter &emitter, LoadOp op, FragmentsOf<LoadOp>) {
  Elements elements(emitter, op.getSource(), op.getIndices(),
                    op.getTransposed(), /*written=*/false);
  Fragment fragment;
  int64_t count = countRegisters(op.getType());
  for (int64_t index = 0; index < count; ++index)
    fragment.push_back(
        loadElement(emitter, elements, index, op.getType().getElementType()));
  return fragment;
}

static void storeScales(Emitter &emitter, StoreOp op, Elements &elements,
                        ValueRange fragment) {
  elements.keepOnePerBlock();
  // A piece starts at a multiple of its size, so few registers can start a
  // block.
  int64_t alignment =
      std::gcd(kOutputScaleWidth,
               op.getValue().getType().getDimSize(op.getTransposed() ? 0 : 1));
  for (int64_t index : llvm::seq(static_cast<int64_t>(fragment.size()))) {
    if (elements.getColumnOffset(index) % alignment != 0)
      continue;
    Value exists = elements.exists(index);
    ptx::storeIf(emitter, exists, elements.getAddress(index), fragment[index]);
  }
}

static Fragment splitPairs(Emitter &emitter, ValueRange pairs) {
  Fragment bytes;
  for (Value pair : pairs)
    for (Value half : {pair, Value(emitter.of(pair) / 256)})
      bytes.push_back(
          arith::TruncIOp::create(emitter, emitter.getI8Type(), half));
  return bytes;
}

static void storePiece(Emitter &emitter, StoreOp op,
                       FragmentsOf<StoreOp> operands) {
  Elements elements(emitter, op.getDestination(), op.getIndices(),
                    op.getTransposed(), /*written=*/true);
  if (Value rowEnd = op.getRowEnd())
    elements.endAt(emitter.of(rowEnd));

  if (op.getScales())
    return storeScales(emitter, op, elements, operands.getValue());

  // A load cannot pass a store, so the loads of a batch go first and overlap.
  constexpr int64_t kBatch = 8;
  Fragment fragment(operands.getValue());
  if (op.getValue().getType().getElementType().isFloat(8))
    fragment = splitPairs(emitter, fragment);
  auto count = static_cast<int64_t>(fragment.size());
  for (int64_t first = 0; first < count; first += kBatch) {
    auto batch = llvm::seq(first, std::min(count, first + kBatch));
    if (op.getAdd())
      for (int64_t index : batch)
        fragment[index] = arith::AddFOp::create(
            emitter, fragment[index],
            loadElement(emitter, elements, index, emitter.getF32Type()));
    for (int64_t index : batch) {
      Value exists = elements.exists(index);
      ptx::storeIf(emitter, exists, elements.getAddress(index),
                   fragment[index]);
    }
  }
}

void mlir::fp8gemm::populateGlobalAccessPatterns(const TypeConverter &types,
                                                 RewritePatternSet &patterns) {
  patterns.add<FragmentPattern<LoadOp, loadPiece>,
               FragmentPattern<StoreOp, storePiece>>(types,
                                                     patterns.getContext());
}
