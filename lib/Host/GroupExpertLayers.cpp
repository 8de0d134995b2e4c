// Puts the ops of each expert layer side by side, so that one artifact can
// stand for them.

#include "fp8gemm/Dialect/Utils/ExpertChain.h"
#include "fp8gemm/Host/Passes.h"

#include "mlir/Analysis/AliasAnalysis.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_GROUPEXPERTLAYERS
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool mayChange(Operation &op, Value buffer, AliasAnalysis &aliases) {
  auto effects = getEffectsRecursively(&op);
  auto changes = [&](const MemoryEffects::EffectInstance &effect) {
    return isa<MemoryEffects::Write, MemoryEffects::Free>(effect.getEffect()) &&
           (!effect.getValue() ||
            !aliases.alias(effect.getValue(), buffer).isNo());
  };
  return !effects || llvm::any_of(*effects, changes);
}

/// Only the layer reads what `op` writes, so what `op` reads is all that
/// matters.
static bool canWaitFor(Operation *op, Operation *next, AliasAnalysis &aliases) {
  for (Operation &other :
       llvm::make_range(std::next(op->getIterator()), next->getIterator()))
    for (Value operand : op->getOperands())
      if (isa<MemRefType>(operand.getType()) &&
          mayChange(other, operand, aliases))
        return false;
  return true;
}

/// Bufferization would give all users of one `tensor.empty` the same buffer.
static void separate(ExpertChain::Link link) {
  auto empty = link.destination->get().getDefiningOp<tensor::EmptyOp>();
  if (!empty)
    return;
  OpBuilder builder(empty);
  Value own = builder.clone(*empty)->getResult(0);
  link.destination->set(own);
  // A size is then known without the op that is about to move.
  link.use->get().replaceUsesWithIf(
      own, [](OpOperand &use) { return isa<tensor::DimOp>(use.getOwner()); });
  if (empty->use_empty())
    empty.erase();
}

namespace {
struct GroupExpertLayers
    : fp8gemm::impl::GroupExpertLayersBase<GroupExpertLayers> {
  void runOnOperation() override {
    auto &aliases = getAnalysis<AliasAnalysis>();
    for (ExpertChain chain : findExpertChains(getOperation())) {
      llvm::for_each(chain.getLinks(), separate);
      SmallVector<Operation *> ops = chain.getOps();
      for (size_t at = ops.size() - 1;
           at != 0 && canWaitFor(ops[at - 1], ops[at], aliases); --at)
        ops[at - 1]->moveBefore(ops[at]);
    }
  }
};
} // namespace
