// The last tile of a group is often mostly empty, as is a halved one. This
// gives the body of the tile a version for each number of rows of pieces that
// reach into the group.

#include "Roles.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SKIPEMPTYPIECES
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

using Offset = SmallVector<OpFoldResult, 2>;

/// The terms that, added to the tile's first row in any order, give `row`. Each
/// is a constant, or comes from outside the loop over tiles.
static std::optional<Offset> getOffset(Value row, ForEachTileOp tile) {
  auto isInvariant = [&](Value value) {
    return getConstantIntValue(value) ||
           !tile.getRegion().isAncestor(value.getParentRegion());
  };
  Offset terms;
  while (auto sum = row.getDefiningOp<arith::AddIOp>()) {
    Value term = sum.getRhs();
    row = sum.getLhs();
    if (!isInvariant(term))
      std::swap(term, row);
    if (!isInvariant(term))
      return std::nullopt;
    terms.push_back(getAsOpFoldResult(term));
  }
  return row == tile.getRow() ? std::optional(terms) : std::nullopt;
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
  auto getOffsetOf = [&](StoreOp store) {
    return getOffset(store.getRow(), from).value_or(Offset());
  };
  // The first piece is all but always live, and its store is clipped anyway.
  Offset offset = stores.empty() ? Offset() : getOffsetOf(stores.back());
  if (offset.empty())
    return emitBody();

  Int row = emitter.of(to.getRow());
  for (OpFoldResult term : offset)
    row = row + emitter.of(getValueOrCreateConstantIntOp(
                    emitter, emitter.getLoc(), term));
  emitter.ifThen(row < emitter.of(to.getRowEnd()), emitBody, [&] {
    SmallVector<StoreOp> rest(stores);
    llvm::erase_if(rest,
                   [&](StoreOp store) { return getOffsetOf(store) == offset; });
    emitVersions(emitter, from, to, rest);
  });
}

static LogicalResult versionBody(ForEachTileOp tile,
                                 PatternRewriter &rewriter) {
  GroupingAttr grouping = tile.getGroupingAttr();
  bool mayEndEarly =
      (grouping && grouping.isAlongM()) ||
      tile->getParentOfType<LaunchOp>().getSchedule().getHalveTail();
  if (!mayEndEarly || !contains<MmaStartOpInterface>(tile))
    return failure();

  SmallVector<StoreOp> stores;
  tile.walk([&](StoreOp store) { stores.push_back(store); });
  for (StoreOp store : stores) {
    if (store->getParentOp() != tile)
      return rewriter.notifyMatchFailure(store, "it is in a branch or a loop");
    if (store.getRowEnd() != tile.getRowEnd())
      return rewriter.notifyMatchFailure(
          store, "it does not stop at the end of the tile's rows");
    if (!getOffset(store.getRow(), tile))
      return rewriter.notifyMatchFailure(
          store, "its row is not the tile's plus values from outside the loop");
  }

  Emitter emitter(tile, rewriter);
  auto versioned = cast<ForEachTileOp>(emitter.cloneWithoutRegions(*tile));
  Block &body = versioned.getRegion().emplaceBlock();
  for (BlockArgument argument : tile.getBody()->getArguments())
    body.addArgument(argument.getType(), argument.getLoc());
  emitter.setInsertionPointToEnd(&body);
  emitVersions(emitter, tile, versioned, stores);
  rewriter.eraseOp(tile);
  return success();
}

namespace {
struct VersionBody : OpRewritePattern<ForEachTileOp> {
  VersionBody(MLIRContext *context, bool &hasMatched)
      : OpRewritePattern(context), hasMatched(hasMatched) {}

  LogicalResult matchAndRewrite(ForEachTileOp tile,
                                PatternRewriter &rewriter) const override {
    LogicalResult result = versionBody(tile, rewriter);
    hasMatched |= succeeded(result);
    return result;
  }

  bool &hasMatched;
};
} // namespace

static LogicalResult skipEmptyPieces(LaunchOp launch) {
  if (!launch.getSchedule().getSkipEmpty())
    return success();
  bool skips = false;
  RewritePatternSet patterns(launch.getContext());
  patterns.add<VersionBody>(launch.getContext(), skips);
  optimizeWithPatterns(launch, std::move(patterns), "skip-empty-pieces");
  if (!skips)
    return success();

  // What is not stored need not be gathered, nor loaded if no piece reads it.
  // Under swap, a piece reads all of A's rows.
  launch.walk([&](CopyRowsOp copy) {
    auto tile = copy->getParentOfType<ForEachTileOp>();
    if (tile && copy.getRow() == tile.getRow() && !copy.getRowEnd() &&
        launch.getSchedule().getClusterM() == 1 &&
        (copy.getFirst() == 0 || !launch.getSchedule().getSwap()))
      copy.getRowEndMutable().assign(tile.getRowEnd());
  });
  if (launch.getSchedule().getSwap())
    return success();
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
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(skipEmptyPieces);
  }
};
} // namespace
