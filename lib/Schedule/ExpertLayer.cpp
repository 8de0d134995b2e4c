// Which two matmuls make an expert layer, and when sorting its tokens pays.

#include "fp8gemm/Dialect/Utils/ExpertChain.h"
#include "fp8gemm/Schedule/ScheduleTable.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

/// Any memref of integers might be a view of them.
static bool mayChangeIds(Operation &op) {
  auto effects = getEffectsRecursively(&op);
  auto changes = [](const MemoryEffects::EffectInstance &effect) {
    return isa<MemoryEffects::Write>(effect.getEffect()) &&
           (!effect.getValue() ||
            getElementTypeOrSelf(effect.getValue()).isInteger());
  };
  return !isa<cf::AssertOp>(op) &&
         (!effects || llvm::any_of(*effects, changes));
}

/// Whether the two take the same path for any tokens, and can share a route.
static bool planAlike(DispatchMatmulOp first, CombineMatmulOp second) {
  auto getHints = [](ExpertMatmulOpInterface op) {
    return std::tuple(op.getTotalExperts(), op.getExpectedM(), op.getPath());
  };
  return getHints(first) == getHints(second) &&
         (isa<TensorType>(first.getIds().getType()) ||
          std::none_of(std::next(first->getIterator()), second->getIterator(),
                       mayChangeIds));
}

ExpertMatmulOpInterface mlir::fp8gemm::findPartner(ExpertMatmulOpInterface op) {
  for (CombineMatmulOp combine : op->getBlock()->getOps<CombineMatmulOp>()) {
    DispatchMatmulOp dispatch = ExpertChain::endingIn(combine).dispatch;
    if (!dispatch || !planAlike(dispatch, combine))
      continue;
    if (op == dispatch)
      return combine;
    if (op == combine)
      return dispatch;
  }
  return {};
}

/// The bytes of one expert's matrix, if they are known.
static double countWeights(ExpertMatmulOpInterface op) {
  constexpr double kUsualSide = 2048;
  double count = 1;
  for (int64_t size :
       cast<ShapedType>(op.getB().getType()).getShape().drop_front())
    count *= ShapedType::isStatic(size) ? size : kUsualSide;
  return count * getElementTypeOrSelf(op.getB()).getIntOrFloatBitWidth() /
         CHAR_BIT;
}

int64_t mlir::fp8gemm::getMostDirectTokens(ExpertMatmulOpInterface op) {
  if (std::optional<ExpertPath> path = op.getPath())
    return path == ExpertPath::Direct ? kMaxSize : -1;
  ExpertMatmulOpInterface partner = findPartner(op);
  if (!partner && isa<DispatchMatmulOp>(*op))
    return kMaxSize;

  // The direct path saves two launches, but loads an expert again for each
  // token that chooses it.
  constexpr double kSavedMicroseconds = 10;
  constexpr double kUsualExperts = 64;
  int64_t local = cast<ShapedType>(op.getB().getType()).getDimSize(0);
  double experts = ShapedType::isStatic(local) ? local : kUsualExperts;
  double total = op.getTotalExperts().value_or(experts);
  double bytes = countWeights(op) + (partner ? countWeights(partner) : 0);
  double microseconds = bytes / (TargetAttr::lookUp(op).getBandwidth() * 1e3);
  double chance = std::min(1.0, op.getChoices() / total);

  int64_t most = 0;
  for (RangeOfM bucket : getTokenBuckets()) {
    double repeats = experts * (bucket.last * chance - 1 +
                                std::pow(1 - chance, bucket.last));
    if (repeats * microseconds > kSavedMicroseconds || bucket.last > 64)
      break;
    most = bucket.last;
  }
  return most;
}
