// One thread's part of a quantize.

#ifndef FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_QUANTIZEPATCH_H
#define FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_QUANTIZEPATCH_H

#include "QuantizeTiling.h"

namespace mlir::fp8gemm {

/// What the threads of a quantize have in common. The host emits it.
struct QuantizeProblem {
  QuantizeProblem(GridEmitter &host, QuantizeOp op, QuantizeTiling tiling);

  QuantizeOp op;
  QuantizeTiling tiling;
  /// Of x and of the data.
  Int sourceRows, dataRows;
  /// Of each matrix of the result, before its rows are scattered.
  Int matrices, rows, columns;
};

/// The vectors that a thread loads: the rows of its patch, or under `transpose`
/// its columns. They keep the type of x, which halves the work on 16-bit ones.
using Lines = SmallVector<Value>;

/// Emits the accesses and the arithmetic of one patch. Magnitudes and scales
/// are vectors of f32, with an element for each row that has a scale of its
/// own.
class QuantizePatch {
public:
  QuantizePatch(GridEmitter &emitter, const QuantizeProblem &problem,
                Int matrix, Int row, Int column);

  QuantizePatch atColumn(Int other) const;
  Int getColumn() const { return column; }
  VectorType getScalesType() const;

  /// Loads and sanitises the patch. What lies outside x is zero.
  Lines load();
  Value findAmax(const Lines &lines);
  void storeData(const Lines &lines, Value scales);

  Value loadScales();
  /// Both write only where `isOwner` holds.
  void storeScales(Value scales, Int isOwner);
  void raiseScales(Value scales, Int isOwner);

private:
  Run getRun(Value runRow, Value runColumn, Value live) const;
  SmallVector<Value> getSourceRows(Int first, int64_t count);
  SmallVector<Run> getDataRows(Value runColumn);
  Run getScalesRun();

  GridEmitter &emitter;
  const QuantizeProblem &problem;
  QuantizeOp op;
  Int matrix, row, column;
  /// One for each row of the patch, or for each place of its one scattered row.
  SmallVector<Value> dataRows;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_QUANTIZEPATCH_H
