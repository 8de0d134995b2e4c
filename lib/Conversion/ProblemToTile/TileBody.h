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
        tile(tile), emitter(tile), group(tile.getGroup()) {
    emitter.setInsertionPointToEnd(tile.getBody());
    placeRows();
  }

  void emitProduct();
  void emitZeros();
  // The direct path of an expert layer, in TileExperts.cpp.
  void emitDispatch();
  void emitCombine();

private:
  /// The indices of a row: all but the last of an element's.
  using Row = SmallVector<Value, 3>;

  void placeRows();
  Row getRow(Value memref, Value row);
  static Row getIndices(Row row, Value column);
  VectorType getTileType(Type elementType);
  Value getZeros(Type elementType);

  // The loop over K, in Tile.cpp.
  Value loadOperand(TilePart part, const Row &row, Value k);
  Type getLoadedScaleType(TilePart part);
  Value loadScalesOfA(Value k);
  Value loadScalesOfB(int64_t total, Value k);
  SmallVector<Value> loadForEachProduct(TilePart part, Value k,
                                        function_ref<Value(Value)> load);
  SmallVector<Value> addBlockOfK(ValueRange totals, Value k);
  SmallVector<Value> sumOverK();

  /// Makes `group` the expert of a choice, and gives whether that is local.
  Value chooseExpert(Value token, Value choice);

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
  SmallVector<Row, 2> rowsOfB;
  Value group;
  /// The operands, or under `k_flat` the group's views of them.
  Value sourceOfA, sourceOfB;
  /// The tile's first row in A, in D, and in an input that has a value for
  /// each.
  Row rowOfA, rowOfD, rowOfInputs;
  /// Where the rows that are stored end, if that may be before D does.
  Value rowEnd;
};

/// The direct path gives each choice, or each token, a row of tiles to itself.
/// This is the M that has so many.
Value countDirectRows(Emitter &host, ExpertMatmulOpInterface op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_PROBLEMTOTILE_TILEBODY_H
