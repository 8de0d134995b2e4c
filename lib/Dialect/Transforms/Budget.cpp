// What a schedule takes of an SM's registers and shared memory.

#include "fp8gemm/Dialect/Transforms/Budget.h"

#include "fp8gemm/Dialect/IR/Chip.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The fewest with which the loaders and the storers do not spill.
constexpr int64_t kLoaderRegisters = 40;
/// The scale loader holds an address for each 32 rows of A.
constexpr int64_t kTallLoaderRegisters = 56;
/// What a consumer needs beside matrices: addresses, counters and row scales.
constexpr int64_t kConsumerOverhead = 32;

template <typename... Values>
static llvm::Error refuse(const char *format, Values... values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

RegisterSplit RegisterSplit::get(ScheduleAttr schedule) {
  auto roundDown = [](int64_t count) {
    return count / chip::kRegisterGranule * chip::kRegisterGranule;
  };
  int64_t consumers = schedule.getConsumers();
  int64_t warpgroups = consumers + 1;
  int64_t even = chip::kRegistersPerSm /
                 (schedule.getCtasPerSm() * warpgroups * chip::kWarpgroupSize);
  if (even >= chip::kMaxRegistersPerThread)
    return {chip::kMaxRegistersPerThread, chip::kMaxRegistersPerThread, false};

  int64_t pool = roundDown(even) * warpgroups;
  int64_t other = schedule.getTileM() == chip::kMaxBoxSide
                      ? kTallLoaderRegisters
                      : kLoaderRegisters;
  if (even <= other + chip::kRegisterGranule)
    return {roundDown(even), roundDown(even), false};
  return {roundDown((pool - other) / consumers), other, true};
}

llvm::Expected<Partition> Partition::get(ScheduleAttr schedule,
                                         int64_t totals) {
  int64_t available = RegisterSplit::get(schedule).consumer;
  int64_t needed = 0;
  for (int64_t piecesPerRow : {1, 2, 4}) {
    int64_t pieces = schedule.getMmaRows() / chip::kMmaRows * piecesPerRow;
    if (pieces % schedule.getConsumers() != 0 ||
        schedule.getMmaColumns() % (piecesPerRow * chip::kMmaColumnStep) != 0)
      continue;
    int64_t perConsumer = pieces / schedule.getConsumers();
    int64_t columns = schedule.getMmaColumns() / piecesPerRow;
    needed = (perConsumer * totals + 1) * chip::getRegisterCount(columns) +
             kConsumerOverhead;
    if (needed <= available)
      return Partition{piecesPerRow, perConsumer, columns, needed};
  }
  if (needed == 0)
    return refuse("a {0}x{1} tile cannot be dealt evenly to {2} consumers",
                  schedule.getTileM(), schedule.getTileN(),
                  schedule.getConsumers());
  return refuse("a {0}x{1} tile needs {2} registers per thread, but each of "
                "{3} consumers has {4}",
                schedule.getTileM(), schedule.getTileN(), needed,
                schedule.getConsumers(), available);
}

llvm::Error Partition::checkBlocks(ScheduleAttr schedule, Axis axis) const {
  if (axis == Axis::Columns) {
    int64_t columns = getShareColumns(pieceColumns, schedule.getSplitK());
    if (columns % kBlock != 0)
      return refuse(
          "FP8 output needs each consumer to finish a multiple of {0} "
          "columns at a time, not {1}",
          kBlock, columns);
  } else if (schedule.getMmaRows() % kBlock != 0 || piecesPerRow != 1 ||
             schedule.getConsumers() * chip::kMmaRows != kBlock) {
    return refuse("with swap, FP8 output needs a tile_n that is a multiple of "
                  "{0}, and two consumers that each take all of tile_m",
                  kBlock);
  }
  return llvm::Error::success();
}

int64_t mlir::fp8gemm::getSlotStride(BufferType buffer) {
  return llvm::divideCeilSigned(buffer.getBytes(), buffer.getAlignment()) *
         buffer.getAlignment();
}

SharedMemoryLayout SharedMemoryLayout::get(ArrayRef<RingShape> rings) {
  struct Array {
    int64_t alignment, bytes, *offset;
  };
  SharedMemoryLayout layout;
  layout.offsets.resize(rings.size());
  SmallVector<Array, 12> arrays;
  for (auto [ring, offsets] : llvm::zip(rings, layout.offsets)) {
    int64_t slots = ring.depth * ring.copies;
    offsets.resize(ring.buffers.size() + 1);
    for (auto [buffer, offset] : llvm::zip(ring.buffers, offsets))
      arrays.push_back(
          {buffer.getAlignment(), slots * getSlotStride(buffer), &offset});
    arrays.push_back({chip::kBarrierBytes, 2 * slots * chip::kBarrierBytes,
                      &offsets.back()});
  }
  // Each size is a multiple of its alignment, so this order leaves no gaps.
  for (int64_t alignment = chip::kSwizzleRows * chip::kMaxSwizzle;
       alignment >= chip::kBarrierBytes; alignment /= 2)
    for (const Array &array : arrays)
      if (array.alignment == alignment)
        *array.offset = std::exchange(layout.bytes, layout.bytes + array.bytes);
  return layout;
}

int64_t mlir::fp8gemm::getAvailableSharedBytes(ScheduleAttr schedule) {
  return chip::kSharedBytesPerSm / schedule.getCtasPerSm() -
         chip::kReservedSharedBytes;
}

llvm::Error SharedMemoryLayout::checkFits(ScheduleAttr schedule) const {
  int64_t available = getAvailableSharedBytes(schedule);
  if (bytes > available)
    return refuse(
        "the rings need {0} bytes of shared memory, but a CTA has {1}", bytes,
        available);
  return llvm::Error::success();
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

int64_t mlir::fp8gemm::getShareColumns(int64_t pieceColumns, int64_t splits) {
  // As many equal shares as there can be, of whole blocks of registers.
  int64_t shares = splits;
  while (pieceColumns / chip::kMmaColumnStep % shares != 0)
    --shares;
  return pieceColumns / shares;
}

BufferType mlir::fp8gemm::getSumsBuffer(VectorType piece, int64_t splits) {
  return BufferType::get(piece.getContext(),
                         {splits, piece.getDimSize(0),
                          getShareColumns(piece.getDimSize(1), splits)},
                         piece.getElementType(), /*swizzle=*/0);
}

RingShape mlir::fp8gemm::getMaximaRing(MLIRContext *context, int64_t columns) {
  return {
      kTileRingDepth,
      1,
      {BufferType::get(
          context, {columns, kBlock / chip::kMmaRows, chip::kWarpsPerWarpgroup},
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

int64_t mlir::fp8gemm::countColumnScales(const Problem &problem,
                                         ScheduleAttr schedule,
                                         const Partition &partition) {
  bool swap = schedule.getSwap();
  if (!(swap ? problem.aScaling : problem.bScaling).variesAlongK())
    return 0;
  int64_t run =
      swap ? problem.getAScaleRun(schedule) : problem.getBScaleRun(schedule);
  // A thread holds two of every eight columns.
  return std::min(partition.pieceColumns / 4,
                  llvm::divideCeilSigned(partition.pieceColumns, run));
}

bool mlir::fp8gemm::sparesConsumers(ScheduleAttr schedule) {
  return !schedule.getSwap() &&
         schedule.getTileM() * schedule.getTileN() >= kLargeTile;
}

bool mlir::fp8gemm::hoistsScales(ScheduleAttr schedule, ScalingAttr scaling,
                                 int64_t count, int64_t blocks) {
  // More would hold up the tile's start for longer than they save.
  constexpr int64_t kMostPerBlock = 8;
  return sparesConsumers(schedule) && scaling.getRows() == kBlock &&
         count <= kMostPerBlock && ShapedType::isStatic(blocks) && blocks > 1 &&
         count * blocks <= kMaxListSize;
}

int64_t mlir::fp8gemm::getScaleLead(ScheduleAttr schedule,
                                    GroupingAttr grouping,
                                    ScalingAttr scaling) {
  constexpr int64_t kRows = chip::kTmaAlignment / sizeof(float);
  bool isUnaligned = grouping && grouping.getKind() == GroupingKind::Offsets &&
                     grouping.getAlignment() % kRows != 0;
  return isUnaligned && sparesConsumers(schedule) && scaling.getRows() == 1 &&
                 scaling.variesAlongK()
             ? kRows
             : 0;
}

/// The rings that `hoist-scales` and `stage-operands` will make.
static SmallVector<RingShape, 3> getOperandRings(const Problem &problem,
                                                 ScheduleAttr schedule) {
  int64_t rows = schedule.getTileM(), columns = schedule.getTileN();
  RingShape perBlock{schedule.getStages(),
                     1,
                     {BufferType::getMatrix(rows, kBlock, problem.aType)}};
  RingShape perTile{kTileRingDepth, 1, {}}, tables = perTile;
  auto addScales = [&](ScalingAttr scaling, int64_t blocks, int64_t count) {
    RingShape *ring = scaling.variesAlongK() ? &perBlock : &perTile;
    if (hoistsScales(schedule, scaling, count, blocks)) {
      ring = &tables;
      count *= blocks;
    }
    ring->buffers.push_back(
        BufferType::getScales(schedule.getContext(), count));
  };
  addScales(problem.aScaling, problem.aScaleBlocks,
            rows / problem.getAScaleRun(schedule) +
                getScaleLead(schedule, problem.grouping, problem.aScaling));
  for (int64_t i = 0; i < problem.totals; ++i) {
    perBlock.buffers.push_back(
        BufferType::getMatrix(columns, kBlock, problem.bType));
    addScales(problem.bScaling, problem.bScaleBlocks,
              columns / problem.getBScaleRun(schedule));
  }
  for (InputKind kind : problem.inputs)
    if (kind != InputKind::Element)
      perTile.buffers.push_back(BufferType::getScales(
          schedule.getContext(), countInputValues(kind, schedule)));
  SmallVector<RingShape, 3> rings{perBlock, perTile, tables};
  llvm::erase_if(rings,
                 [](const RingShape &ring) { return ring.buffers.empty(); });
  return rings;
}

llvm::Error mlir::fp8gemm::checkBudget(const Problem &problem,
                                       ScheduleAttr schedule) {
  llvm::Expected<Partition> partition =
      Partition::get(schedule, problem.totals);
  if (!partition)
    return partition.takeError();
  if (problem.quantizes())
    if (llvm::Error error = partition->checkBlocks(
            schedule, schedule.getSwap() ? Axis::Rows : Axis::Columns))
      return error;

  if (problem.batchInvariant && schedule.getSplitK() > 1)
    return refuse("batch_invariant rules out split_k = {0}, which changes the "
                  "order of the sum",
                  schedule.getSplitK());

  // The overhead has room for one scale.
  int64_t needed = partition->registers +
                   countColumnScales(problem, schedule, *partition) - 1;
  int64_t available = RegisterSplit::get(schedule).consumer;
  if (needed > available)
    return refuse("with its columns' scales, a {0}x{1} tile needs {2} "
                  "registers per thread, but a consumer has {3}",
                  schedule.getTileM(), schedule.getTileN(), needed, available);

  SmallVector<RingShape, 3> rings = getOperandRings(problem, schedule);
  auto piece = VectorType::get({chip::kMmaRows, partition->pieceColumns},
                               Float32Type::get(schedule.getContext()));
  int64_t storedColumns = partition->pieceColumns;
  if (schedule.getSplitK() > 1) {
    BufferType sums = getSumsBuffer(piece, schedule.getSplitK());
    rings.push_back({1, schedule.getConsumers(),
                     SmallVector<BufferType, 4>(problem.totals, sums)});
    storedColumns = sums.getColumns();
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
    // Padding is not split, so its pieces may need a ring of their own.
    SmallVector<int64_t, 2> widths{storedColumns};
    if (problem.zeroPadding && storedColumns != partition->pieceColumns)
      widths.push_back(partition->pieceColumns);
    for (int64_t width : widths) {
      llvm::Expected<BufferType> output = getOutputBuffer(
          VectorType::get({chip::kMmaRows, width}, problem.dType));
      if (!output)
        return output.takeError();
      rings.push_back(
          {schedule.getStoreStages(), schedule.getConsumers(), {*output}});
    }
  }
  return SharedMemoryLayout::get(rings).checkFits(schedule);
}
