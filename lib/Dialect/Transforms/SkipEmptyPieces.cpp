// The last tile of a group is often mostly empty, as is a halved one. This
// gives the body of the tile a version for each number of rows of pieces that
// reach into the group.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "Roles.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SKIPEMPTYPIECES
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// How far below the tile's first row a store begins, if that is evident.
static Value getRowOffset(StoreOp store, ForEachTileOp tile) {
  auto sum = store.getRow().getDefiningOp<arith::AddIOp>();
  if (sum && sum.getLhs() == tile.getRow() &&
      sum.getRhs().getParentRegion()->isProperAncestor(&tile.getRegion()))
    return sum.getRhs();
  return {};
}

/// Emits the version that does all of `stores` if the last is live, and
/// otherwise tries again without it. With none left, a consumer only keeps the
/// rings turning.
static void emitVersions(Emitter &emitter, ForEachTileOp from, ForEachTileOp to,
                         ArrayRef<StoreOp> stores) {
  IRMapping mapping;
  mapping.map(from.getBody()->getArguments(), to.getBody()->getArguments());
  auto emitBody = [&] {
    cloneSlice(emitter, *from.getBody(), mapping, [&](Operation *op) {
      return isa<StoreOp>(op) ? llvm::is_contained(stores, op)
                              : hasOwnEffect(op);
    });
  };
  // The first piece is all but always live, and its store is clipped anyway.
  if (stores.empty() || StoreOp(stores.back()).getRow() == from.getRow())
    return emitBody();

  Value offset = getRowOffset(stores.back(), from);
  Int row = emitter.of(to.getRow()) + emitter.of(offset);
  emitter.ifThen(row < emitter.of(to.getRowEnd()), emitBody, [&] {
    SmallVector<StoreOp> rest(stores);
    llvm::erase_if(rest, [&](StoreOp store) {
      return getRowOffset(store, from) == offset;
    });
    emitVersions(emitter, from, to, rest);
  });
}

/// Returns whether `tile` is a consumer's, and now skips its empty pieces.
static bool versionBody(ForEachTileOp tile) {
  GroupingAttr grouping = tile.getGroupingAttr();
  auto stores = llvm::to_vector(tile.getOps<StoreOp>());
  auto isClippedPiece = [&](StoreOp store) {
    return store.getRowEnd() == tile.getRowEnd() &&
           (store.getRow() == tile.getRow() || getRowOffset(store, tile));
  };
  size_t allStores = 0;
  tile.walk([&](StoreOp) { ++allStores; });
  bool mayEndEarly =
      (grouping && grouping.isAlongM()) ||
      tile->getParentOfType<LaunchOp>().getSchedule().getHalveTail();
  if (!mayEndEarly || !contains<MmaStartOp>(tile) ||
      stores.size() != allStores || !llvm::all_of(stores, isClippedPiece))
    return false;

  Emitter emitter(tile);
  auto versioned = cast<ForEachTileOp>(emitter.cloneWithoutRegions(*tile));
  Block &body = versioned.getRegion().emplaceBlock();
  for (BlockArgument argument : tile.getBody()->getArguments())
    body.addArgument(argument.getType(), argument.getLoc());
  emitter.setInsertionPointToEnd(&body);
  emitVersions(emitter, tile, versioned, stores);
  tile.erase();
  return true;
}

static LogicalResult skipEmptyPieces(LaunchOp launch) {
  if (!launch.getSchedule().getSkipEmpty())
    return success();
  bool skips = false;
  launch.walk([&](ForEachTileOp tile) { skips |= versionBody(tile); });
  if (!skips || launch.getSchedule().getSwap())
    return success();

  // What no piece reads need not be loaded.
  launch.walk([&](CopyInOp copy) {
    auto tile = copy->getParentOfType<ForEachTileOp>();
    int64_t rows = copy.getBuffer().getType().getRows();
    if (!tile || copy.getRow() != tile.getRow() || rows <= chip::kMmaRows ||
        rows % chip::kMmaRows != 0 || copy.getRowEnd())
      return;
    // The lower CTA of a cluster may have no rows, and still multiplies its
    // first piece.
    Emitter emitter(copy);
    Int end = emitter.of(tile.getRowEnd());
    if (launch.getSchedule().getClusterM() > 1)
      end = end.max(emitter.of(tile.getRow()) + 1);
    copy.getRowEndMutable().assign(end);
  });
  return success();
}

namespace {
struct SkipEmptyPieces : fp8gemm::impl::SkipEmptyPiecesBase<SkipEmptyPieces> {
  void runOnOperation() override {
    if (failed(rewriteEach<LaunchOp>(getOperation(), skipEmptyPieces)))
      signalPassFailure();
  }
};
} // namespace
