// The work on one tile of a matmul's output, as level 1 ops.

#ifndef FP8GEMM_LIB_CONVERSION_PROBLEMTOTILE_TILEBODY_H
#define FP8GEMM_LIB_CONVERSION_PROBLEMTOTILE_TILEBODY_H

#include "fp8gemm/Schedule/Problem.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// Emits the body of one `for_each_tile`.
class TileBody {
public:
  TileBody(MatmulOpInterface op, ForEachTileOp tile)
      : op(op), problem(Problem::get(op)), schedule(op.getScheduleAttr()),
        tile(tile), emitter(tile) {
    emitter.setInsertionPointToEnd(tile.getBody());
  }

  void emitProduct();
  void emitZeros();

private:
  SmallVector<Value> getIndices(Value memref, Value row, Value column);
  VectorType getTileType(Type elementType);
  Value getZeros(Type elementType);

  // The loop over K, in Tile.cpp.
  Value loadOperand(TilePart part, Value row, Value k);
  Value loadScalesOfA(Value k);
  Value loadScalesOfB(int64_t total, Value k);
  SmallVector<Value> addBlockOfK(ValueRange totals, Value k);

  // What follows it, in TileEpilogue.cpp.
  Value loadTile(Value memref);
  Value loadInput(Value memref, InputKind kind);
  Value finish(SmallVector<Value> totals);
  Value applyEpilogue(ValueRange arguments);
  void storeQuantized(Value value);
  void storeRounded(Value value);
  StoreOp store(Value value, Value memref);

  MatmulOpInterface op;
  Problem problem;
  ScheduleAttr schedule;
  ForEachTileOp tile;
  Emitter emitter;
  /// Where each accumulator starts in B. Under `gated`, the second is in its
  /// second half.
  SmallVector<Value, 2> rowsOfB;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_PROBLEMTOTILE_TILEBODY_H
