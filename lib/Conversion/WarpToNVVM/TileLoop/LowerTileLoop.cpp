// Makes the kernel persistent. The tiles of all groups are numbered in turn,
// and cluster c of C takes numbers c, c + C, c + 2C and so on. Every warp works
// that out for itself, so the roles agree without a word between them.
// Under a `dynamic` schedule only the first is fixed, and the rest are claimed.
//
// A "tile" here is what a whole cluster computes.

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "GroupMetadata.h"
#include "TileClaims.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTILELOOP
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Which rows of a tile a number stands for: all, or a half.
struct Cut {
  Int firstRow, rows;
};

/// Some tiles with consecutive numbers. The last `halved` have two each.
struct TileRange {
  Int getNumberCount() const { return tiles + halved; }

  Int tiles, halved;
};

class TileLoop {
public:
  TileLoop(ForEachTileOp op, ForEachTileOp clearing,
           std::optional<TileClaims> claims)
      : op(op), clearing(clearing), claims(claims),
        launch(op->getParentOfType<LaunchOp>()), schedule(launch.getSchedule()),
        emitter(op), host(launch),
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
  bool hasMetadata(MetadataPer entry) {
    return op.getGrouping() &&
           op.getGroupingAttr().getRules().metadata == entry;
  }
  bool hasGroupPerRow() { return hasMetadata(MetadataPer::Row); }
  bool isBatched() { return op.getGrouping() && !op.getGroups(); }
  bool halvesTail() { return schedule.getHalveTail() && !op.getPadding(); }
  Int countClusters() {
    return getCtaCount(emitter) / schedule.getClusterSize();
  }
  Int countHalved(Int tiles);
  Int visitTiles(Int next, Int base, TileRange range,
                 function_ref<void(Int, Cut)> visit);
  void inlineBody(ForEachTileOp loop, const Segment &segment, Int row,
                  Int column, Cut cut);

  // Each returns how far this cluster's next number is past the last.
  Int emitUniform(Int first);
  Int emitScanned(Int first);

  ForEachTileOp op;
  /// A loop over padding whose body goes before this one's, or null.
  ForEachTileOp clearing;
  std::optional<TileClaims> claims;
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
  if (op.getGrouping() && !hasGroupPerRow()) {
    Int segments = countSegments(host, op).toI64();
    // Groups either have rows of their own in D, or divide its M rows. Then
    // each may end in a partial tile, but holds at least a row.
    tileRows = op.getGroupingAttr().getRules().dRank == 3
                   ? tileRows * segments
                   : (tileRows + segments).min(m);
  }
  int64_t size = schedule.getClusterSize();
  Int available = (host.of(SmCountOp::create(host)).toI64() *
                   schedule.getCtasPerSm() / size)
                      .max(1);
  Int tiles = tileRows * host.of(tilesPerRow).toI64() * (halvesTail() ? 2 : 1);
  Int grid = tiles.min(available).toI32() * size;
  if (Value others = launch.getGrid())
    grid = grid.max(host.of(others).ceilDiv(size) * size);
  launch.getGridMutable().assign(grid);
}

/// A division holds up a kernel's first load by 0.1 us, but most are shifts.
static Int divideSoon(Emitter &emitter, Int dividend, Int divisor) {
  Int below = divisor - 1;
  return emitter.choose(
      (divisor & below) == 0,
      [&] {
        return emitter.of(arith::ShRUIOp::create(
            emitter, dividend, LLVM::CtPopOp::create(emitter, below)));
      },
      [&] { return dividend / divisor; });
}

/// The first row and column of this CTA's part of a tile of `segment`. Numbers
/// go down each column of a band of rows, and then on to the next band.
std::pair<Int, Int> TileLoop::locate(Int number, const Segment &segment) {
  int64_t band = schedule.getBand();
  Int tilesPerBand = emitter.of(tilesPerRow) * band;
  Int bandStart = number / tilesPerBand * band;
  Int inBand = number % tilesPerBand;
  Int bandHeight = band == 1 ? emitter.i32(1)
                             : (countTileRows(segment) - bandStart).min(band);
  Int tileColumn = band == 1 ? inBand : divideSoon(emitter, inBand, bandHeight);
  Int tileRow = bandStart + inBand - tileColumn * bandHeight;

  int64_t clusterM = schedule.getClusterM(), clusterN = schedule.getClusterN();
  Int rank = getRankInCluster(emitter, schedule.getClusterSize());
  Int ctaRow = clusterM > 1 ? tileRow * clusterM + rank : tileRow;
  Int ctaColumn = clusterN > 1 ? tileColumn * clusterN + rank : tileColumn;
  Int row = segment.rowBegin + ctaRow * schedule.getTileM();
  return {row, ctaColumn * schedule.getTileN()};
}

/// How many of the last of all `tiles` to halve: a last wave whose halves fit
/// in one. Claimed tiles fall out of step, so half a wave is always left to
/// even out.
Int TileLoop::countHalved(Int tiles) {
  if (!halvesTail())
    return emitter.i32(0);
  Int clusters = countClusters();
  Int lastWave = tiles % clusters;
  Int halved = lastWave.where(lastWave * 2 <= clusters, 0);
  return claims ? halved.where(tiles <= clusters, clusters / 2) : halved;
}

/// Visits this cluster's numbers in a range that starts at `base`, from `next`
/// on. Returns the one after. `visit` gets the tile's place in the range.
Int TileLoop::visitTiles(Int next, Int base, TileRange range,
                         function_ref<void(Int, Cut)> visit) {
  Int whole = range.tiles - range.halved, end = base + range.getNumberCount();
  auto visitNumber = [&](Int number) {
    Int place = number - base, rows = emitter.i32(schedule.getTileM());
    if (!halvesTail())
      return visit(place, {emitter.i32(0), rows});
    Int half = (place - whole).max(0);
    visit(place.min(whole) + half / 2,
          {half % 2 * (rows / 2), rows.where(place < whole, rows / 2)});
  };
  if (!claims) {
    Int step = countClusters();
    auto body = [&](Int number, ValueRange) -> SmallVector<Value> {
      visitNumber(number);
      return {number + step};
    };
    return emitter.of(emitter.loop(next, end, step, Value(next), body)[0]);
  }

  auto loop = scf::WhileOp::create(emitter, emitter.getI32Type(), Value(next),
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPointToStart(loop.getBeforeBody());
  scf::ConditionOp::create(emitter,
                           emitter.of(loop.getBeforeArguments()[0]) < end,
                           loop.getBeforeArguments());
  emitter.setInsertionPointToStart(loop.getAfterBody());
  visitNumber(emitter.of(loop.getAfterArguments()[0]));
  scf::YieldOp::create(emitter, Value(claims->getNext(emitter)));
  return emitter.of(loop.getResult(0));
}

void TileLoop::inlineBody(ForEachTileOp loop, const Segment &segment, Int row,
                          Int column, Cut cut) {
  row = row + cut.firstRow;
  // A block's padding starts on any row of a tile.
  bool startsLate = hasGroupPerRow() && loop.getPadding();
  Int rowEnd = halvesTail() || startsLate ? segment.rowEnd.min(row + cut.rows)
                                          : segment.rowEnd;
  if (startsLate)
    row = row.max(segment.rowBegin);
  auto body = [&] {
    IRRewriter rewriter(op.getContext());
    rewriter.inlineBlockBefore(
        loop.getBody(), emitter.getInsertionBlock(),
        emitter.getInsertionPoint(),
        {segment.group, row, column, rowEnd, segment.kBegin, segment.kEnd});
  };
  // CTAs above one another must stay in step, even outside the output.
  if (hasGroupPerRow() || (halvesTail() && schedule.getClusterM() == 1))
    emitter.ifThen(row < rowEnd, body);
  else
    body();
}

/// Tiles lie as in a dense problem, or in one after another. A contiguous one
/// looks up its group.
Int TileLoop::emitUniform(Int first) {
  Segment whole = getWholeProblem(emitter, op);
  Int perMatrix = countTiles(whole);
  Int tiles =
      isBatched() ? perMatrix * emitter.of(op.getGroupCount()) : perMatrix;
  TileRange range{tiles, countHalved(tiles)};
  Int next = visitTiles(first, emitter.i32(0), range, [&](Int number, Cut cut) {
    Segment segment = whole;
    if (isBatched()) {
      segment.group = divideSoon(emitter, number, perMatrix);
      number = number - segment.group * perMatrix;
    }
    auto [row, column] = locate(number, whole);
    if (hasGroupPerRow()) {
      auto [live, padding] = readBlock(emitter, op, row);
      if (clearing)
        inlineBody(clearing, padding, row, column, cut);
      segment = op.getPadding() ? padding : live;
    }
    inlineBody(op, segment, row, column, cut);
  });
  return next - range.getNumberCount();
}

/// The lanes of a warp hold 32 segments and the running sum of their tiles, so
/// that one vote finds a tile's segment. Each entry is read once.
Int TileLoop::emitScanned(Int first) {
  Int segments = emitter.of(countSegments(host, op));
  auto visitSegments = [&](Int firstSegment,
                           ValueRange state) -> SmallVector<Value> {
    Int next = emitter.of(state[0]), base = emitter.of(state[1]);
    Int carry = emitter.of(state[2]);
    Segment mine = readSegments(emitter, op, firstSegment, carry);
    Int tilesEnd = scan(emitter, countTiles(mine), &Int::operator+);
    Int total = broadcast(emitter, tilesEnd, emitter.i32(chip::kWarpSize - 1));

    Int isLast = firstSegment + chip::kWarpSize >= segments;
    TileRange range{total,
                    halvesTail()
                        ? countHalved(base + total).min(total).where(isLast, 0)
                        : emitter.i32(0)};

    next = visitTiles(next, base, range, [&](Int number, Cut cut) {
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
      inlineBody(op, segment, row, column, cut);
    });
    return {next, base + range.getNumberCount(), carry};
  };
  Int zero = emitter.i32(0);
  ValueRange state = emitter.loop(zero, segments, emitter.i32(chip::kWarpSize),
                                  {first, zero, zero}, visitSegments);
  return emitter.of(state[0]) - emitter.of(state[1]);
}

void TileLoop::emit() {
  Int first = getCta(emitter) / schedule.getClusterSize();
  Int excess =
      hasMetadata(MetadataPer::Group) ? emitScanned(first) : emitUniform(first);
  if (claims)
    claims->finish(emitter, excess);
}

/// Both halves of a tile would store all of its rows.
static LogicalResult checkClipped(ForEachTileOp loop) {
  auto check = [](auto store) -> LogicalResult {
    if (store.getRowEnd())
      return success();
    return store.emitOpError(
        "needs an 'until', since halve_tail cuts tiles short");
  };
  return success(succeeded(rewriteEach<StoreOp>(loop, check)) &&
                 succeeded(rewriteEach<CopyOutOp>(loop, check)));
}

/// Contiguous groups have their padding among their own tiles, and only the ids
/// say where. So a loop that just clears it joins the next, which reads them
/// anyway.
static bool joinsNextLoop(ForEachTileOp loop) {
  auto next = dyn_cast_or_null<ForEachTileOp>(loop->getNextNode());
  return next && loop.getPadding() && !next.getPadding() &&
         loop.getGroupingAttr().getKind() == GroupingKind::Contiguous &&
         loop.getGrouping() == next.getGrouping() &&
         llvm::equal(loop->getOperands(), next->getOperands()) &&
         llvm::all_of(*loop.getBody(), [](Operation &op) {
           return isa<ClearOp>(op) || isPure(&op);
         });
}

static LogicalResult lowerTileLoops(LaunchOp launch) {
  std::optional<TileClaims> claims;
  if (launch.getSchedule().getDynamic() && contains<ForEachTileOp>(launch)) {
    claims = TileClaims::create(launch);
    if (!claims)
      return failure();
  }
  ForEachTileOp clearing;
  return rewriteEach<ForEachTileOp>(launch, [&](ForEachTileOp op) {
    if (launch.getSchedule().getHalveTail() && failed(checkClipped(op)))
      return failure();
    if (joinsNextLoop(op)) {
      clearing = op;
      return success();
    }
    TileLoop loop(op, clearing, op.getPadding() ? std::nullopt : claims);
    loop.sizeGrid();
    loop.emit();
    if (clearing)
      std::exchange(clearing, nullptr).erase();
    op.erase();
    return success();
  });
}

namespace {
struct LowerTileLoop : fp8gemm::impl::LowerTileLoopBase<LowerTileLoop> {
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(lowerTileLoops);
  }
};
} // namespace
