// From level 0 to level 1: a matmul becomes the work on one tile of its output.

#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"
#include "fp8gemm/Dialect/Transforms/Problem.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_TILE
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Emits the body of one `for_each_tile`.
class TileBody {
public:
  TileBody(MatmulOpInterface op, ForEachTileOp tile)
      : op(op), problem(Problem::get(op)), schedule(op.getScheduleAttr()),
        tile(tile), emitter(tile) {
    emitter.setInsertionPointToEnd(tile.getBody());
  }

  void emitProduct();
  void emitZeros() { store(getZeros(problem.dType), /*add=*/false); }

private:
  SmallVector<Value> getIndices(Value memref, Value row, Value column);
  VectorType getTileType(Type elementType);
  Value getZeros(Type elementType);
  Value loadOperand(Value memref, Value row, Value k, int64_t rows);
  Value loadScales(Axis axis, Value k);
  Value addBlockOfK(Value total, Value k);
  Value applyConstantScales(Value total);
  void store(Value value, bool add);

  MatmulOpInterface op;
  Problem problem;
  ScheduleAttr schedule;
  ForEachTileOp tile;
  Emitter emitter;
};
} // namespace

SmallVector<Value> TileBody::getIndices(Value memref, Value row, Value column) {
  if (cast<MemRefType>(memref.getType()).getRank() == 3)
    return {tile.getGroup(), row, column};
  return {row, column};
}

VectorType TileBody::getTileType(Type elementType) {
  return VectorType::get({schedule.getTileM(), schedule.getTileN()},
                         elementType);
}

Value TileBody::getZeros(Type elementType) {
  return arith::ConstantOp::create(
      emitter, emitter.getZeroAttr(getTileType(elementType)));
}

Value TileBody::loadOperand(Value memref, Value row, Value k, int64_t rows) {
  Type elementType = cast<MemRefType>(memref.getType()).getElementType();
  return LoadOp::create(emitter, VectorType::get({rows, kBlock}, elementType),
                        memref, getIndices(memref, row, k));
}

/// A's scales go with the tile's rows, and B's with its columns.
Value TileBody::loadScales(Axis axis, Value k) {
  bool ofA = axis == Axis::Rows;
  Value scales = ofA ? op.getAScales() : op.getBScales();
  int64_t run =
      ofA ? problem.getAScaleRun(schedule) : problem.getBScaleRun(schedule);
  int64_t count = (ofA ? schedule.getTileM() : schedule.getTileN()) / run;
  return LoadScalesOp::create(
      emitter, VectorType::get({count}, emitter.getF32Type()), scales,
      getIndices(scales, ofA ? tile.getRow() : tile.getColumn(), k),
      ofA ? problem.aScaling : problem.bScaling, run);
}

Value TileBody::addBlockOfK(Value total, Value k) {
  Value a = loadOperand(op.getA(), tile.getRow(), k, schedule.getTileM());
  Value b = loadOperand(op.getB(), tile.getColumn(), k, schedule.getTileN());
  if (op.getFastAccum())
    return DotOp::create(emitter, total.getType(), a, b, total);

  Value aScales, bScales;
  if (problem.aScaling.variesAlongK())
    aScales = loadScales(Axis::Rows, k);
  if (problem.bScaling.variesAlongK())
    bScales = loadScales(Axis::Columns, k);
  return ScaledDotOp::create(emitter, total, a, aScales, b, bScales);
}

Value TileBody::applyConstantScales(Value total) {
  SmallVector<std::pair<Value, Axis>> factors;
  if (!problem.aScaling.variesAlongK())
    factors.emplace_back(loadScales(Axis::Rows, tile.getKBegin()), Axis::Rows);
  if (!problem.bScaling.variesAlongK())
    factors.emplace_back(loadScales(Axis::Columns, tile.getKBegin()),
                         Axis::Columns);
  for (auto [scales, axis] : factors) {
    Value spread = SpreadOp::create(emitter, total.getType(), scales, axis);
    total = arith::MulFOp::create(emitter, total, spread);
  }
  return total;
}

void TileBody::store(Value value, bool add) {
  StoreOp::create(emitter, value, op.getD(),
                  getIndices(op.getD(), tile.getRow(), tile.getColumn()),
                  problem.groupsRows() ? tile.getRowEnd() : Value(), add);
}

void TileBody::emitProduct() {
  Value zeros = getZeros(emitter.getF32Type());
  auto step = [&](Int k, ValueRange total) -> SmallVector<Value> {
    return {addBlockOfK(total.front(), k)};
  };
  Value total = emitter.loop(tile.getKBegin(), tile.getKEnd(),
                             emitter.i32(kBlock), zeros, step)[0];
  total = applyConstantScales(total);
  if (problem.dType.isF32())
    return store(total, op.getAccumulate());

  // A 16-bit destination is added before rounding, so as to round only once.
  VectorType narrow = getTileType(problem.dType);
  if (op.getAccumulate()) {
    Value old =
        LoadOp::create(emitter, narrow, op.getD(),
                       getIndices(op.getD(), tile.getRow(), tile.getColumn()));
    total = arith::AddFOp::create(
        emitter, total, arith::ExtFOp::create(emitter, total.getType(), old));
  }
  store(arith::TruncFOp::create(emitter, narrow, total), /*add=*/false);
}

static LogicalResult tile(MatmulOpInterface op) {
  if (isa<TensorType>(op.getD().getType()) || !op.getScheduleAttr())
    return op->emitOpError("must be bufferized and have a schedule first");
  if (!op.getEpilogue().empty() || op.getDScales())
    return op->emitOpError(
        "has an epilogue or FP8 output, which cannot be lowered");

  Emitter emitter(op);
  auto getSize = [&](Extent extent) -> Value {
    return emitter.size(extent.operand.value, extent.dimension).toI32();
  };
  ProblemExtents extents = getProblemExtents(op);
  Value m = getSize(extents.m), n = getSize(extents.n), k = getSize(extents.k);
  Value groupCount = extents.groups ? getSize(*extents.groups) : Value();

  auto launch = LaunchOp::create(emitter, op.getScheduleAttr());
  emitter.setInsertionPointToEnd(launch.getBody());
  auto createLoop = [&](bool padding) {
    auto loop = ForEachTileOp::create(emitter, m, n, k, op.getGroups(),
                                      groupCount, op.getGrouping(), padding);
    Block &body = loop.getRegion().emplaceBlock();
    for (unsigned i = 0; i < ForEachTileOp::kBodyArgumentCount; ++i)
      body.addArgument(emitter.getI32Type(), op.getLoc());
    return loop;
  };
  TileBody(op, createLoop(/*padding=*/false)).emitProduct();
  if (op.getZeroPadding())
    TileBody(op, createLoop(/*padding=*/true)).emitZeros();
  op->erase();
  return success();
}

namespace {
struct Tile : fp8gemm::impl::TileBase<Tile> {
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOpInterface>(getOperation(), tile)))
      signalPassFailure();
  }
};
} // namespace
