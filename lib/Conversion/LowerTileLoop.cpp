// Makes the kernel persistent. The tiles of all groups are numbered in turn,
// and cluster c of C takes numbers c, c + C, c + 2C and so on. Every warp works
// that out for itself, so the roles agree without a word between them.
//
// A "tile" here is what a whole cluster computes.

#include "GroupMetadata.h"
#include "Memory.h"
#include "Threads.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTILELOOP
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class TileLoop {
public:
  explicit TileLoop(ForEachTileOp op)
      : op(op), launch(op->getParentOfType<LaunchOp>()),
        schedule(launch.getSchedule()), emitter(op), host(launch),
        height(schedule.getTileM() * schedule.getClusterM()),
        tilesPerRow(host.of(op.getN()).ceilDiv(schedule.getTileN() *
                                               schedule.getClusterN())) {}

  void sizeGrid();
  void emit();

private:
  Int countTileRows(const Segment &segment) {
    return (segment.rowEnd - segment.rowBegin).ceilDiv(height);
  }
  Int countTiles(const Segment &segment) {
    return countTileRows(segment) * emitter.of(tilesPerRow);
  }
  std::pair<Int, Int> locate(Int number, const Segment &segment);
  Int visitTiles(Int next, Int end, function_ref<void(Int)> visit);
  void inlineBody(const Segment &segment, Int row, Int column);

  void emitDense(Int first);
  void emitContiguous(Int first);
  void emitScanned(Int first);

  ForEachTileOp op;
  LaunchOp launch;
  ScheduleAttr schedule;
  Emitter emitter, host;
  int64_t height;
  Value tilesPerRow;
};
} // namespace

/// One cluster for each tile that there may be, while there are SMs.
void TileLoop::sizeGrid() {
  Int m = host.of(op.getM()).toI64();
  Int tileRows = m.ceilDiv(height);
  GroupingAttr grouping = op.getGroupingAttr();
  if (grouping && grouping.getKind() != GroupingKind::Contiguous) {
    Int segments = countSegments(host, op).toI64();
    // Each packed group may end in a partial tile, but holds at least a row.
    tileRows = grouping.getKind() == GroupingKind::Offsets
                   ? (tileRows + segments).min(m)
                   : tileRows * segments;
  }
  int64_t size = schedule.getClusterSize();
  Int available = (host.of(SmCountOp::create(host)).toI64() *
                   schedule.getCtasPerSm() / size)
                      .max(1);
  Int tiles = tileRows * host.of(tilesPerRow).toI64();
  Int grid = tiles.min(available).toI32() * size;
  if (Value others = launch.getGrid())
    grid = grid.max(host.of(others).ceilDiv(size) * size);
  launch.getGridMutable().assign(grid);
}

/// The first row and column of this CTA's part of a tile of `segment`. Numbers
/// run down each column of a band of rows, and then on to the next band.
std::pair<Int, Int> TileLoop::locate(Int number, const Segment &segment) {
  int64_t band = schedule.getBand();
  Int tilesPerBand = emitter.of(tilesPerRow) * band;
  Int bandStart = number / tilesPerBand * band;
  Int inBand = number % tilesPerBand;
  Int bandHeight = band == 1 ? emitter.i32(1)
                             : (countTileRows(segment) - bandStart).min(band);
  Int tileRow = bandStart + inBand % bandHeight;
  Int tileColumn = inBand / bandHeight;

  int64_t clusterM = schedule.getClusterM(), clusterN = schedule.getClusterN();
  Int rank = getRankInCluster(emitter, schedule.getClusterSize());
  Int ctaRow = clusterM > 1 ? tileRow * clusterM + rank : tileRow;
  Int ctaColumn = clusterN > 1 ? tileColumn * clusterN + rank : tileColumn;
  Int row = segment.rowBegin + ctaRow * schedule.getTileM();
  return {row, ctaColumn * schedule.getTileN()};
}

/// Visits this cluster's numbers from `next` to `end`. Returns the one after.
Int TileLoop::visitTiles(Int next, Int end, function_ref<void(Int)> visit) {
  Int step = getCtaCount(emitter) / schedule.getClusterSize();
  auto body = [&](Int number, ValueRange) -> SmallVector<Value> {
    visit(number);
    return {number + step};
  };
  return emitter.of(emitter.loop(next, end, step, Value(next), body)[0]);
}

void TileLoop::inlineBody(const Segment &segment, Int row, Int column) {
  IRRewriter rewriter(op.getContext());
  rewriter.inlineBlockBefore(op.getBody(), emitter.getInsertionBlock(),
                             emitter.getInsertionPoint(),
                             {segment.group, row, column, segment.rowEnd,
                              segment.kBegin, segment.kEnd});
}

void TileLoop::emitDense(Int first) {
  Segment whole = getWholeProblem(emitter, op);
  visitTiles(first, countTiles(whole), [&](Int number) {
    auto [row, column] = locate(number, whole);
    inlineBody(whole, row, column);
  });
}

/// Tiles lie as in a dense problem, and each looks up its group.
void TileLoop::emitContiguous(Int first) {
  Segment whole = getWholeProblem(emitter, op);
  visitTiles(first, countTiles(whole), [&](Int number) {
    std::pair<Int, Int> origin = locate(number, whole);
    Int row = origin.first;
    Segment block = readBlock(emitter, op, row);
    if (op.getPadding()) {
      block.rowEnd = block.rowEnd.min(row + height);
      row = row.max(block.rowBegin);
    }
    emitter.ifThen(row < block.rowEnd,
                   [&] { inlineBody(block, row, origin.second); });
  });
}

/// The lanes of a warp hold 32 segments and the running sum of their tiles, so
/// that one vote finds a tile's segment. Each entry is read once.
void TileLoop::emitScanned(Int first) {
  auto visitSegments = [&](Int firstSegment,
                           ValueRange state) -> SmallVector<Value> {
    Int next = emitter.of(state[0]), carry = emitter.of(state[1]);
    Segment mine = readSegments(emitter, op, firstSegment, carry);
    Int tilesEnd = scan(emitter, countTiles(mine), &Int::operator+);
    Int total = broadcast(emitter, tilesEnd, emitter.i32(chip::kWarpSize - 1));

    next = visitTiles(next, total, [&](Int number) {
      Int owner = countLanes(emitter, tilesEnd <= number);
      Segment segment = getWholeProblem(emitter, op);
      segment.group = firstSegment + owner;
      if (op.getGroupingAttr().isAlongM()) {
        segment.rowBegin = broadcast(emitter, mine.rowBegin, owner);
        segment.rowEnd = broadcast(emitter, mine.rowEnd, owner);
      } else {
        segment.kBegin = broadcast(emitter, mine.kBegin, owner);
        segment.kEnd = broadcast(emitter, mine.kEnd, owner);
      }
      Int end = broadcast(emitter, tilesEnd, owner);
      auto [row, column] = locate(number - end + countTiles(segment), segment);
      inlineBody(segment, row, column);
    });
    return {next - total, carry};
  };
  Int zero = emitter.i32(0);
  emitter.loop(zero, countSegments(host, op), emitter.i32(chip::kWarpSize),
               {first, zero}, visitSegments);
}

void TileLoop::emit() {
  Int first = getCta(emitter) / schedule.getClusterSize();
  GroupingAttr grouping = op.getGroupingAttr();
  if (!grouping)
    emitDense(first);
  else if (grouping.getKind() == GroupingKind::Contiguous)
    emitContiguous(first);
  else
    emitScanned(first);
}

static LogicalResult lowerTileLoop(ForEachTileOp op) {
  TileLoop loop(op);
  loop.sizeGrid();
  loop.emit();
  op.erase();
  return success();
}

namespace {
struct LowerTileLoop : fp8gemm::impl::LowerTileLoopBase<LowerTileLoop> {
  void runOnOperation() override {
    if (failed(rewriteEach<ForEachTileOp>(getOperation(), lowerTileLoop)))
      signalPassFailure();
  }
};
} // namespace
