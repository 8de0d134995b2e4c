// When a problem has too few tiles for the SMs, each CTA of a cluster takes a
// part of one tile's K. Their accumulators are added before anything else uses
// them. Warp/ShareSums.cpp later divides that addition among the CTAs.

#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPLITK
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Collects the uses of `total` by which `next` is that plus something, or is
/// just that. Fails if it may be anything else.
static bool addsTo(OpOperand &next, Value total,
                   SmallPtrSetImpl<OpOperand *> &uses) {
  if (next.get() == total)
    return uses.insert(&next).second;
  auto result = dyn_cast<OpResult>(next.get());
  if (!result || !result.hasOneUse())
    return false;
  auto isSum = [&](OpOperand &addend) { return addsTo(addend, total, uses); };
  return TypeSwitch<Operation *, bool>(result.getOwner())
      .Case([&](ScaledDotOp dot) { return isSum(dot.getTotalMutable()); })
      .Case([&](DotOp dot) {
        return dot.getAddend() && isSum(dot.getAddendMutable()[0]);
      })
      .Case([&](math::FmaOp fma) { return isSum(fma.getCMutable()); })
      .Case([&](arith::AddFOp add) { return isSum(add.getLhsMutable()); })
      .Case([&](scf::IfOp branch) {
        unsigned position = result.getResultNumber();
        return isSum(branch.thenYield()->getOpOperand(position)) &&
               isSum(branch.elseYield()->getOpOperand(position));
      })
      .Default(false);
}

/// Whether `loop` only adds to accumulators that start at zero, so that each is
/// the sum of its parts. It runs over the tile's K, or a fixed number of times,
/// as it does over a token's choices.
static bool isSum(scf::ForOp loop, ForEachTileOp tile) {
  auto accumulates = [&](BlockArgument total) {
    SmallPtrSet<OpOperand *, 2> uses;
    return matchPattern(loop.getTiedLoopInit(total)->get(), m_AnyZeroFloat()) &&
           addsTo(*loop.getTiedLoopYieldedValue(total), total, uses) &&
           total.hasNUses(uses.size());
  };
  bool coversK = loop.getLowerBound() == tile.getKBegin() &&
                 loop.getUpperBound() == tile.getKEnd() &&
                 loop.getConstantStep() == kPromotionDepth;
  bool counts = getConstantIntValue(loop.getLowerBound()) == 0 &&
                getConstantIntValue(loop.getUpperBound()) > 0 &&
                loop.getConstantStep() == 1 &&
                loop.getStep().getType().isInteger(32);
  return (coversK || counts) && loop.getNumResults() > 0 &&
         llvm::all_of(loop.getRegionIterArgs(), accumulates);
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
  SmallVector<scf::ForOp> loops;
  tile.walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
    loops.push_back(loop);
    return WalkResult::skip();
  });
  if (loops.size() != 1 || !isSum(loops.front(), tile))
    return tile.emitOpError(
        "cannot be split: it needs one loop over its K, which adds products to "
        "an accumulator that starts at zero");

  scf::ForOp loop = loops.front();
  if (failed(checkStores(tile, loop.getResults())))
    return failure();
  Emitter emitter(loop);
  int64_t step = getConstantIntValue(loop.getStep()).value_or(1);
  Int begin = emitter.of(loop.getLowerBound());
  Int steps = (emitter.of(loop.getUpperBound()) - begin).ceilDiv(step);
  Int rank = emitter.of(ClusterRankOp::create(emitter));
  auto getStart = [&](Int part) {
    return begin + steps * part / splits * step;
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
