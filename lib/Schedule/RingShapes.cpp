// The rings that a schedule needs. Each pass that makes one asks here for its
// shape, so that the selector can foresee them all.

#include "Refuse.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Schedule/Budget.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Value RingShape::create(ImplicitLocOpBuilder &builder) const {
  return RingOp::create(builder,
                        RingType::get(builder.getContext(), depth, buffers),
                        copies, nullptr);
}

int64_t mlir::fp8gemm::getOperandColumns(Type elementType) {
  return kPromotionDepth /
         (elementType.isInteger() ? packed::kWeightsPerWord : 1);
}

BufferType mlir::fp8gemm::getOperandBuffer(int64_t rows, Type elementType) {
  return BufferType::getMatrix(rows, getOperandColumns(elementType),
                               elementType);
}

RingShape mlir::fp8gemm::getLoadsRing(ScheduleAttr schedule, bool perBlock,
                                      ArrayRef<BufferType> buffers) {
  return {perBlock ? schedule.getStages() : kTileRingDepth, 1,
          llvm::to_vector<4>(buffers)};
}

llvm::Expected<BufferType> mlir::fp8gemm::getOutputBuffer(VectorType piece) {
  Type elementType = piece.getElementType();
  int64_t rows = piece.getDimSize(0), columns = piece.getDimSize(1);
  int64_t step = chip::kMinSwizzle * 8 / elementType.getIntOrFloatBitWidth();
  if (!isPiece(piece) || columns % step != 0)
    return refuse("store_stages needs pieces of {0} rows and a multiple of {1} "
                  "columns, not {2}x{3}",
                  chip::kMmaRows, step, rows, columns);
  return BufferType::getMatrix(rows, columns, elementType);
}

static llvm::Expected<BufferType> getTransposedBuffer(VectorType piece) {
  if (!isPiece(piece) || !piece.getElementType().isFloat(16))
    return refuse("store_stages can transpose only pieces of {0} rows with "
                  "16-bit elements",
                  chip::kMmaRows);
  return BufferType::getMatrix(piece.getDimSize(1), piece.getDimSize(0),
                               piece.getElementType());
}

llvm::Expected<RingShape> mlir::fp8gemm::getOutputRing(ScheduleAttr schedule,
                                                       VectorType piece,
                                                       bool transposed) {
  llvm::Expected<BufferType> buffer =
      transposed ? getTransposedBuffer(piece) : getOutputBuffer(piece);
  if (!buffer)
    return buffer.takeError();
  return RingShape{
      schedule.getStoreStages(), schedule.getConsumers(), {*buffer}};
}

Type mlir::fp8gemm::getStagedScaleType(ScalingAttr scaling, Type stored) {
  bool stays = stored.isInteger() ||
               (stored.isFloat(16) && scaling && scaling.variesAlongK());
  return stays ? stored : Float32Type::get(stored.getContext());
}

BufferType mlir::fp8gemm::getSumsBuffer(VectorType piece, int64_t splits) {
  return BufferType::get(piece.getContext(),
                         {splits, piece.getDimSize(0),
                          getShareColumns(piece.getDimSize(1), splits)},
                         piece.getElementType(), /*swizzle=*/0);
}

RingShape mlir::fp8gemm::getSumsRing(ScheduleAttr schedule, VectorType piece,
                                     size_t count) {
  return {1, schedule.getConsumers(),
          SmallVector<BufferType, 4>(
              count, getSumsBuffer(piece, schedule.getSplitK()))};
}

RingShape mlir::fp8gemm::getMaximaRing(MLIRContext *context, int64_t columns) {
  return {kTileRingDepth,
          1,
          {BufferType::get(context,
                           {columns, kOutputScaleWidth / chip::kMmaRows,
                            chip::kWarpsPerWarpgroup},
                           Float32Type::get(context), /*swizzle=*/0)}};
}

RingShape mlir::fp8gemm::getClaimsRing(MLIRContext *context) {
  // With a short K, the loader is several tiles ahead of the storers.
  constexpr int64_t kDepth = 4;
  return {kDepth,
          1,
          {BufferType::get(context, {1}, IntegerType::get(context, 32),
                           /*swizzle=*/0)}};
}

bool mlir::fp8gemm::sparesConsumers(ScheduleAttr schedule) {
  return !schedule.getSwap() &&
         schedule.getTileM() * schedule.getTileN() >= kLargeTile;
}

bool mlir::fp8gemm::hoistsScales(ScheduleAttr schedule, ScalingAttr scaling,
                                 int64_t count, int64_t blocks) {
  // More would hold up the tile's start for longer than they save.
  constexpr int64_t kMostPerBlock = 8;
  return sparesConsumers(schedule) && scaling.getRows() > 1 &&
         scaling.getDepth() == kPromotionDepth && count <= kMostPerBlock &&
         ShapedType::isStatic(blocks) && blocks > 1 &&
         count * blocks <= kMaxListSize;
}

int64_t mlir::fp8gemm::getScaleLead(ScheduleAttr schedule,
                                    GroupingAttr grouping,
                                    ScalingAttr scaling) {
  constexpr int64_t kRows = chip::kTmaAlignment / sizeof(float);
  bool isUnaligned = grouping && grouping.packsRows() &&
                     grouping.getRowAlignment() % kRows != 0;
  return isUnaligned && sparesConsumers(schedule) && scaling.getRows() == 1 &&
                 scaling.variesAlongK()
             ? kRows
             : 0;
}

/// The rings that `hoist-scales` and `stage-operands` will make.
static SmallVector<RingShape, 3> getOperandRings(const Problem &problem,
                                                 ScheduleAttr schedule) {
  int64_t rows = schedule.getTileM(), columns = schedule.getTileN();
  RingShape perBlock = getLoadsRing(schedule, /*perBlock=*/true,
                                    getOperandBuffer(rows, problem.aType));
  RingShape perTile = getLoadsRing(schedule, /*perBlock=*/false, {});
  RingShape tables = perTile;
  MLIRContext *context = schedule.getContext();
  auto addScales = [&](TilePart part, ScalingAttr scaling, Type type,
                       int64_t blocks, int64_t count) {
    if (problem.readsExponentWords(part, schedule))
      return perBlock.buffers.push_back(BufferType::get(
          context, {count}, IntegerType::get(context, 32), /*swizzle=*/0));
    RingShape *ring = scaling.variesAlongK() ? &perBlock : &perTile;
    if (hoistsScales(schedule, scaling, count, blocks)) {
      ring = &tables;
      count *= blocks;
    }
    ring->buffers.append(
        kPromotionDepth / scaling.getDepth(),
        BufferType::get(context, {count}, type, /*swizzle=*/0));
  };
  addScales(TilePart::A, problem.aScaling, Float32Type::get(context),
            problem.aScaleBlocks,
            rows / problem.getAScaleRun(schedule) +
                getScaleLead(schedule, problem.grouping, problem.aScaling));
  for (int64_t i = 0; i < problem.totals; ++i) {
    perBlock.buffers.push_back(getOperandBuffer(columns, problem.bType));
    addScales(TilePart::B, problem.bScaling,
              getStagedScaleType(problem.bScaling, problem.bScaleType),
              problem.bScaleBlocks, columns / problem.getBScaleRun(schedule));
    // For the rows' own scales.
    if (problem.foldsScales())
      perTile.buffers.push_back(perBlock.buffers.back());
  }
  for (InputKind kind : problem.inputs)
    if (kind != InputKind::Element)
      perTile.buffers.push_back(BufferType::getScales(
          schedule.getContext(), countInputValues(kind, schedule)));
  if (problem.routing && problem.routing->sumsChoices) {
    // These are loaded in the loop over choices.
    perTile.depth = perBlock.depth;
    if (problem.routing->weighted)
      perTile.buffers.push_back(
          BufferType::getScales(schedule.getContext(), rows));
  }
  SmallVector<RingShape, 3> rings{perBlock, perTile, tables};
  llvm::erase_if(rings,
                 [](const RingShape &ring) { return ring.buffers.empty(); });
  return rings;
}

llvm::Expected<SmallVector<RingShape, 3>>
mlir::fp8gemm::predictRings(const Problem &problem, ScheduleAttr schedule,
                            const Partition &partition) {
  SmallVector<RingShape, 3> rings = getOperandRings(problem, schedule);
  auto piece = VectorType::get({chip::kMmaRows, partition.pieceColumns},
                               Float32Type::get(schedule.getContext()));
  int64_t storedColumns = partition.pieceColumns;
  if (schedule.getSplitK() > 1) {
    rings.push_back(getSumsRing(schedule, piece, problem.totals));
    storedColumns = rings.back().buffers.front().getColumns();
  }
  if (problem.quantizes() && schedule.getSwap())
    rings.push_back(getMaximaRing(schedule.getContext(), storedColumns));
  if (schedule.getDynamic())
    rings.push_back(getClaimsRing(schedule.getContext()));
  if (schedule.getStoreStages() > 0) {
    if (!problem.tmaCanStore)
      return refuse(
          "store_stages must be 0, since TMA cannot address an output "
          "whose rows are not {0}-byte aligned",
          chip::kTmaAlignment);
    llvm::Expected<RingShape> output = getOutputRing(
        schedule,
        VectorType::get({chip::kMmaRows, storedColumns}, problem.dType),
        schedule.getSwap());
    if (!output)
      return output.takeError();
    rings.push_back(*output);
  }
  return rings;
}
