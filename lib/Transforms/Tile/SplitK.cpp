// When a problem has too few tiles for the SMs, each CTA of a cluster takes a
// part of one tile's K. Their accumulators are added before anything else uses
// them. Warp/ShareSums.cpp later divides that addition among the CTAs.

#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPLITK
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Whether `loop` runs over the tile's K, adding each block to accumulators
/// that start at zero. Only then is each the sum of its parts.
static bool sumsOverK(scf::ForOp loop, ForEachTileOp tile) {
  auto isSum = [&](BlockArgument total) {
    Operation *next =
        loop.getTiedLoopYieldedValue(total)->get().getDefiningOp();
    return matchPattern(loop.getTiedLoopInit(total)->get(), m_AnyZeroFloat()) &&
           isa_and_nonnull<ScaledDotOp, DotOp>(next) && total.hasOneUse() &&
           *total.user_begin() == next && next->hasOneUse();
  };
  return loop.getLowerBound() == tile.getKBegin() &&
         loop.getUpperBound() == tile.getKEnd() &&
         loop.getConstantStep() == kPromotionDepth &&
         loop.getNumResults() > 0 &&
         llvm::all_of(loop.getRegionIterArgs(), isSum);
}

/// Only the stores of the `sums` are divided up. Every CTA of the cluster would
/// do any other, which is harmless only if the tile is just filled.
static LogicalResult checkStores(ForEachTileOp tile, ValueRange sums) {
  DenseSet<Value> fromSum(sums.begin(), sums.end());
  auto isFromSum = [&](Value value) { return fromSum.contains(value); };
  tile.walk([&](Operation *op) {
    if (llvm::any_of(op->getOperands(), isFromSum))
      fromSum.insert(op->result_begin(), op->result_end());
  });
  return rewriteEach<StoreOp>(tile, [&](StoreOp store) -> LogicalResult {
    bool fills = sums.empty() && !store.getAdd() &&
                 matchPattern(store.getValue(), m_Constant());
    if (fills || isFromSum(store.getValue()))
      return success();
    return store.emitOpError("does not store the sum over K, so with split_k "
                             "every CTA of the cluster would do it");
  });
}

static LogicalResult splitK(ForEachTileOp tile) {
  int64_t splits = tile->getParentOfType<LaunchOp>().getSchedule().getSplitK();
  tile.setSplit(true);
  if (!contains<ScaledDotOp, DotOp>(tile))
    return checkStores(tile, /*sums=*/{});
  auto loops = tile.getOps<scf::ForOp>();
  if (!llvm::hasSingleElement(loops) || !sumsOverK(*loops.begin(), tile))
    return tile.emitOpError(
        "cannot be split: it needs one loop over its K, which adds products to "
        "an accumulator that starts at zero");

  scf::ForOp loop = *loops.begin();
  if (failed(checkStores(tile, loop.getResults())))
    return failure();
  Emitter emitter(loop);
  Int begin = emitter.of(tile.getKBegin());
  Int blocks = (emitter.of(tile.getKEnd()) - begin).ceilDiv(kPromotionDepth);
  Int rank = emitter.of(ClusterRankOp::create(emitter));
  auto getStart = [&](Int part) {
    return begin + blocks * part / splits * kPromotionDepth;
  };
  loop.setLowerBound(getStart(rank));
  loop.setUpperBound(getStart(rank + 1));

  emitter.setInsertionPointAfter(loop);
  for (Value partial : loop.getResults()) {
    if (partial.use_empty())
      continue;
    auto sum = SumSplitsOp::create(emitter, partial);
    partial.replaceAllUsesExcept(sum, sum);
  }
  return success();
}

namespace {
struct SplitK : fp8gemm::impl::SplitKBase<SplitK> {
  LogicalResult runStep() override { return lowerEach<ForEachTileOp>(splitK); }
};
} // namespace
