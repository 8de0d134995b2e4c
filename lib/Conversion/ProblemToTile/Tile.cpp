// From level 0 to level 1: a matmul becomes the work on one tile of its output.

#include "TileBody.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Support/KernelMath.h"

#include "mlir/Interfaces/ViewLikeInterface.h"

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
  sourceOfA = op.getA();
  sourceOfB = op.getB();
  if (isFlat(op))
    for (Value *source : {&sourceOfA, &sourceOfB})
      *source = GroupMatrixOp::create(emitter, *source, group,
                                      tile.getGroupCount(), tile.getKBegin(),
                                      tile.getKEnd(), /*previous=*/Value());
  Int row = emitter.of(tile.getRow());
  int64_t height = schedule.getTileM();
  std::optional<int64_t> m = getConstantIntValue(tile.getM());
  if (problem.overlapsLastTile(schedule) &&
      (!m || (*m > height && *m % height != 0)))
    row = row.min((emitter.of(tile.getM()) - height).max(0));
  rowOfA = getRow(op.getA(), row);
  rowOfD = rowOfInputs = getRow(op.getD(), row);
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
  Value memref = part == TilePart::A ? sourceOfA : sourceOfB;
  int64_t rows =
      part == TilePart::A ? schedule.getTileM() : schedule.getTileN();
  Type elementType = cast<MemRefType>(memref.getType()).getElementType();
  int64_t columns = getOperandColumns(elementType);
  Value column = emitter.of(k) / (kPromotionDepth / columns);
  return LoadOp::create(emitter, VectorType::get({rows, columns}, elementType),
                        memref, getIndices(row, column), /*transposed=*/false,
                        part);
}

Type TileBody::getLoadedScaleType(TilePart part) {
  if (problem.readsExponentWords(part, schedule) ||
      (part == TilePart::B && problem.foldsScales()))
    return emitter.getI32Type();
  return emitter.getF32Type();
}

Value TileBody::loadScalesOfA(Value k) {
  int64_t run = problem.getAScaleRun(schedule);
  return LoadScalesOp::create(emitter,
                              VectorType::get(schedule.getTileM() / run,
                                              getLoadedScaleType(TilePart::A)),
                              op.getAScales(), getIndices(rowOfA, k),
                              problem.aScaling, run);
}

Value TileBody::loadScalesOfB(int64_t total, Value k) {
  int64_t run = problem.getBScaleRun(schedule);
  return LoadScalesOp::create(emitter,
                              VectorType::get(schedule.getTileN() / run,
                                              getLoadedScaleType(TilePart::B)),
                              op.getBScales(), getIndices(rowsOfB[total], k),
                              problem.bScaling, run);
}

/// The scales of each product of the block at `k`. They are null if they are
/// constant along K.
SmallVector<Value>
TileBody::loadForEachProduct(TilePart part, Value k,
                             function_ref<Value(Value)> load) {
  ScalingAttr scaling =
      part == TilePart::A ? problem.aScaling : problem.bScaling;
  int64_t depth = getPromotionDepth(problem.aScaling, problem.bScaling);
  int64_t covered = problem.readsExponentWords(part, schedule)
                        ? kPromotionDepth
                        : scaling.getDepth();
  SmallVector<Value> scales;
  for (int64_t first = 0; first < kPromotionDepth; first += covered)
    scales.append(covered / depth, scaling.variesAlongK()
                                       ? load(emitter.of(k) + first)
                                       : Value());
  return scales;
}

SmallVector<Value> TileBody::addBlockOfK(ValueRange totals, Value k) {
  Value a = loadOperand(TilePart::A, rowOfA, k);
  SmallVector<Value> b;
  for (int64_t i = 0; i < problem.totals; ++i)
    b.push_back(loadOperand(TilePart::B, rowsOfB[i], k));
  SmallVector<Value> aScales = loadForEachProduct(
      TilePart::A, k, [&](Value at) { return loadScalesOfA(at); });
  SmallVector<SmallVector<Value>, 2> bScales;
  for (int64_t i = 0; i < problem.totals; ++i)
    bScales.push_back(loadForEachProduct(
        TilePart::B, k, [&](Value at) { return loadScalesOfB(i, at); }));

  int64_t depth = getPromotionDepth(problem.aScaling, problem.bScaling);
  SmallVector<Value> next(totals);
  for (auto [total, rows, scales] : llvm::zip(next, b, bScales)) {
    if (problem.packing) {
      Value exponents;
      if (problem.foldsScales()) {
        exponents = scales.front();
        llvm::fill(scales, Value());
      }
      auto type = VectorType::get({schedule.getTileN(), kPromotionDepth},
                                  problem.packing.getUnpackedType());
      rows = UnpackOp::create(emitter, type, rows, exponents, problem.packing);
    }
    if (op.getFastAccum()) {
      total = DotOp::create(emitter, total.getType(), a, rows, total);
      continue;
    }
    for (int64_t part = 0; part < problem.countProducts(); ++part)
      total = ScaledDotOp::create(emitter, total, a, aScales[part], rows,
                                  scales[part], part * depth, depth);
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

static bool isViewOf(Value view, Value whole) {
  whole = skipCasts(whole);
  while (view != whole) {
    auto viewing = view.getDefiningOp<ViewLikeOpInterface>();
    if (!viewing)
      return false;
    view = viewing.getViewSource();
  }
  return true;
}

/// Tiles run in no order, so one could read what another has written. Only an
/// input for each element may be D, in which a tile reads its own place.
static LogicalResult checkAliases(MatmulOpInterface op) {
  SmallVector<Value> read{op.getA(), op.getAScales(), op.getB(),
                          op.getBScales()};
  for (auto [position, input] : llvm::enumerate(op.getInputs()))
    if (op.getInputKind(position) != InputKind::Element ||
        skipCasts(input) != skipCasts(op.getD()))
      read.push_back(input);
  for (Value written : {op.getD(), op.getDScales()})
    for (Value input : read)
      if (written && (isViewOf(input, written) || isViewOf(written, input)))
        return op->emitOpError(
            "cannot write to a memref that it also reads through a view");
  return success();
}

/// Says how many products may be in flight, which only the problem can tell.
static void markSpareRegisters(LaunchOp launch, const Problem &problem) {
  ScheduleAttr schedule = launch.getSchedule();
  std::optional<Partition> partition =
      llvm::expectedToOptional(Partition::get(schedule, problem.totals));
  if (!partition)
    return;
  Builder builder(launch);
  if (int64_t count = partition->countOverlapped(problem, schedule); count > 1)
    launch->setAttr(Fp8gemmDialect::kOverlapAttrName,
                    builder.getI64IntegerAttr(count));
  if (partition->pipelines(problem, schedule))
    launch->setAttr(Fp8gemmDialect::kPipelineAttrName, builder.getUnitAttr());
}

static LogicalResult tile(MatmulOpInterface op) {
  if (failed(checkEpilogue(op)) || failed(checkAliases(op)))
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
  markSpareRegisters(launch, Problem::get(op));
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
  // Padding comes first, since the storers then have nothing else to do.
  if (op.getZeroPadding()) {
    ForEachTileOp padding = createLoop(/*padding=*/true);
    padding.setKeepTail(cast<GroupedMatmulOp>(*op).getKeepTail());
    TileBody(op, padding).emitZeros();
  }
  TileBody body(op, createLoop(/*padding=*/false));
  if (isa<DispatchMatmulOp>(*op))
    body.emitDispatch();
  else if (isa<CombineMatmulOp>(*op))
    body.emitCombine();
  else
    body.emitProduct();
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
