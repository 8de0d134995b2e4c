// Zeros go straight to global memory. Such stores need no buffer, and the warp
// need not wait for them.

#include "Clearing.h"

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The lanes go through the tile in row-major order, `unit` elements each.
static void clearInUnits(Emitter &emitter, ClearOp op, const GlobalArray &array,
                         Int rows, int64_t unit) {
  int64_t last = array.getRank() - 1;
  int64_t perRow = llvm::divideCeilSigned<int64_t>(op.getColumns(), unit);
  int64_t bytes = unit * array.getElementBytes();
  Type type = emitter.getIntegerType(bytes * CHAR_BIT);
  if (unit > 1)
    type = VectorType::get(bytes / sizeof(int32_t), emitter.getI32Type());
  Value zero = arith::ConstantOp::create(emitter, emitter.getZeroAttr(type));

  auto clearUnit = [&](Int number, ValueRange) {
    forbidUnrolling(emitter.getInsertionBlock()->getParentOp());
    SmallVector<Value> indices(op.getIndices());
    Int column = emitter.of(indices[last]) + number % perRow * unit;
    indices[last - 1] = emitter.of(indices[last - 1]) + number / perRow;
    indices[last] = column;
    emitter.ifThen(column < array.getSize(last), [&] {
      LLVM::StoreOp::create(emitter, zero, array.getAddress(indices), bytes);
    });
    return SmallVector<Value>();
  };
  Value first = getLane(emitter), end = rows * perRow;
  emitter.loop(first, end, emitter.i32(chip::kWarpSize), {}, clearUnit);
}

void mlir::fp8gemm::lowerClear(Emitter &emitter, ClearOp op) {
  GlobalArray array(emitter, op.getDestination(), /*written=*/true);
  int64_t last = array.getRank() - 1;
  Int end = array.getSize(last - 1);
  if (op.getRowEnd())
    end = end.min(emitter.of(op.getRowEnd()));
  Int rows = (end - emitter.of(op.getIndices()[last - 1])).min(op.getRows());

  int64_t unit = chip::kAccessBytes / array.getElementBytes();
  Int width = array.getSize(last) | op.getColumns();
  Int isWhole = (emitter.of(op.getIndices()[last]) | width) % unit == 0;
  emitter.ifThen(
      array.hasAlignedLines(last) & isWhole,
      [&] { clearInUnits(emitter, op, array, rows, unit); },
      [&] { clearInUnits(emitter, op, array, rows, 1); });
  syncWarp(emitter);
}
