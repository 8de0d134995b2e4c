// From level 0 to level 1: a matmul becomes the work on one tile of its output.

#include "TileBody.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Support/KernelMath.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_TILE
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

TileBody::Row TileBody::getRow(Value memref, Value row) {
  if (cast<MemRefType>(memref.getType()).getRank() == 3)
    return {group, row};
  return {row};
}

TileBody::Row TileBody::getIndices(Row row, Value column) {
  row.push_back(column);
  return row;
}

void TileBody::placeRows() {
  rowOfA = getRow(op.getA(), tile.getRow());
  rowOfD = rowOfInputs = getRow(op.getD(), tile.getRow());
  if (problem.groupsRows() || schedule.getHalveTail())
    rowEnd = tile.getRowEnd();
}

VectorType TileBody::getTileType(Type elementType) {
  return VectorType::get({schedule.getTileM(), schedule.getTileN()},
                         elementType);
}

Value TileBody::getZeros(Type elementType) {
  return arith::ConstantOp::create(
      emitter, emitter.getZeroAttr(getTileType(elementType)));
}

Value TileBody::loadOperand(TilePart part, const Row &row, Value k) {
  Value memref = part == TilePart::A ? op.getA() : op.getB();
  int64_t rows =
      part == TilePart::A ? schedule.getTileM() : schedule.getTileN();
  Type elementType = cast<MemRefType>(memref.getType()).getElementType();
  return LoadOp::create(emitter,
                        VectorType::get({rows, kPromotionDepth}, elementType),
                        memref, getIndices(row, k), /*transposed=*/false, part);
}

static VectorType getScalesType(Builder &builder, int64_t count) {
  return VectorType::get({count}, builder.getF32Type());
}

Value TileBody::loadScalesOfA(Value k) {
  int64_t run = problem.getAScaleRun(schedule);
  return LoadScalesOp::create(
      emitter, getScalesType(emitter, schedule.getTileM() / run),
      op.getAScales(), getIndices(rowOfA, k), problem.aScaling, run);
}

Value TileBody::loadScalesOfB(int64_t total, Value k) {
  int64_t run = problem.getBScaleRun(schedule);
  return LoadScalesOp::create(
      emitter, getScalesType(emitter, schedule.getTileN() / run),
      op.getBScales(), getIndices(rowsOfB[total], k), problem.bScaling, run);
}

// Each product is promoted with one scale of A and one of B.
static_assert([] {
  for (auto [rows, columns] : kScaleBlocks)
    if (ShapedType::isStatic(columns) && columns % kPromotionDepth != 0)
      return false;
  return true;
}());

SmallVector<Value> TileBody::addBlockOfK(ValueRange totals, Value k) {
  Value a = loadOperand(TilePart::A, rowOfA, k);
  SmallVector<Value> b, bScales(totals.size());
  for (int64_t i = 0; i < problem.totals; ++i)
    b.push_back(loadOperand(TilePart::B, rowsOfB[i], k));
  Value aScales = problem.aScaling.variesAlongK() ? loadScalesOfA(k) : Value();
  if (problem.bScaling.variesAlongK())
    for (int64_t i = 0; i < problem.totals; ++i)
      bScales[i] = loadScalesOfB(i, k);

  SmallVector<Value> next;
  for (auto [total, rows, scales] : llvm::zip(totals, b, bScales)) {
    if (op.getFastAccum())
      next.push_back(DotOp::create(emitter, total.getType(), a, rows, total));
    else
      next.push_back(
          ScaledDotOp::create(emitter, total, a, aScales, rows, scales));
  }
  return next;
}

SmallVector<Value> TileBody::sumOverK() {
  for (int64_t i = 0; i < problem.totals; ++i)
    rowsOfB.push_back(getRow(op.getB(), emitter.of(tile.getColumn()) +
                                            emitter.of(tile.getN()) * i));
  SmallVector<Value> zeros(problem.totals, getZeros(emitter.getF32Type()));
  return emitter.loop(
      tile.getKBegin(), tile.getKEnd(), emitter.i32(kPromotionDepth), zeros,
      [&](Int k, ValueRange totals) { return addBlockOfK(totals, k); });
}

void TileBody::emitProduct() {
  Value result = finish(sumOverK());
  if (problem.quantizes())
    storeQuantized(result);
  else
    storeRounded(result);
}

void TileBody::emitZeros() {
  store(getZeros(problem.dType), op.getD());
  if (problem.quantizes())
    store(getZeros(emitter.getF32Type()), op.getDScales()).setScales(true);
}

static LogicalResult checkEpilogue(MatmulOpInterface op) {
  if (op.getEpilogue().empty())
    return success();
  Block &block = op.getEpilogue().front();
  DenseSet<Value> fromTotals(block.args_begin(),
                             block.args_end() - op.getInputs().size());
  for (Operation &step : block.without_terminator()) {
    if (!canComputeInEpilogue(&step))
      return step.emitOpError("is not supported in an epilogue");
    if (llvm::any_of(step.getOperands(), [&](Value operand) {
          return fromTotals.contains(operand);
        }))
      fromTotals.insert(step.getResult(0));
  }
  if (!fromTotals.contains(block.getTerminator()->getOperand(0)))
    return op->emitOpError("has an epilogue that ignores the product");
  return success();
}

static LogicalResult tile(MatmulOpInterface op) {
  if (failed(checkEpilogue(op)))
    return failure();

  Emitter emitter(op);
  auto getSize = [&](Extent extent) -> Value {
    return emitter.size(extent.operand.value, extent.dimension).toI32();
  };
  ProblemExtents extents = getProblemExtents(op);
  Value m = getSize(extents.m), n = getSize(extents.n), k = getSize(extents.k);
  Value groupCount = op.getGrouping() ? getSize(*extents.groups) : Value();
  if (auto expert = dyn_cast<ExpertMatmulOpInterface>(*op))
    m = countDirectRows(emitter, expert);

  auto launch = LaunchOp::create(emitter, op.getScheduleAttr());
  emitter.setInsertionPointToEnd(launch.getBody());
  auto createLoop = [&](bool padding) {
    auto loop = ForEachTileOp::create(emitter, m, n, k, op.getGroups(),
                                      groupCount, op.getGrouping(), padding);
    if (launch.getSchedule().getSwap())
      loop.setSwapped(false);
    if (launch.getSchedule().getSplitK() > 1)
      loop.setSplit(false);
    Block &body = loop.getRegion().emplaceBlock();
    for (unsigned i = 0; i < ForEachTileOp::kBodyArgumentCount; ++i)
      body.addArgument(emitter.getI32Type(), op.getLoc());
    return loop;
  };
  TileBody body(op, createLoop(/*padding=*/false));
  if (isa<DispatchMatmulOp>(*op))
    body.emitDispatch();
  else if (isa<CombineMatmulOp>(*op))
    body.emitCombine();
  else
    body.emitProduct();
  if (op.getZeroPadding())
    TileBody(op, createLoop(/*padding=*/true)).emitZeros();
  op->erase();
  return success();
}

namespace {
struct Tile : fp8gemm::impl::TileBase<Tile> {
  LogicalResult runStep() override {
    return lowerEach<MatmulOpInterface>(tile);
  }
};
} // namespace
