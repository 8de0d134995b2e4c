// Has a consumer keep one product ahead, so that the tensor cores are busy
// while it promotes.

#include "Products.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PIPELINEPRODUCTS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Moves `start` above `wait`, which is for the product before it, along with
/// its slot and its scales. A later read of those would have to queue behind
/// WGMMA's own reads.
static void startEarlier(Operation *start, Operation *wait) {
  SmallVector<Operation *> moved{start};
  SmallPtrSet<Operation *, 8> needed;
  auto need = [&](Operation *op) {
    for (Value operand : op->getOperands())
      needed.insert(operand.getDefiningOp());
  };
  need(start);
  // The slot that is waited for must not be one that is still held.
  bool takesSlot = false;
  auto prepares = [&](Operation *op) {
    auto take = dyn_cast<WaitOp>(op);
    if (!take)
      return isa<ReadScalesOp>(op);
    return !std::exchange(takesSlot, true) &&
           take.getRing().getType().getDepth() > 1;
  };
  for (Operation *op = start->getPrevNode(); op != wait;
       op = op->getPrevNode()) {
    bool isArithmetic = isPure(op) && op->getNumRegions() == 0;
    if (prepares(op) || (isArithmetic && needed.contains(op))) {
      moved.push_back(op);
      need(op);
    } else if (!isArithmetic && !isa<ReleaseOp>(op)) {
      return;
    }
  }
  if (needed.contains(wait))
    return;
  for (Operation *op : llvm::reverse(moved))
    op->moveBefore(wait);
}

static LogicalResult pipelineProducts(LaunchOp launch) {
  if (!launch->removeAttr(Fp8gemmDialect::kPipelineAttrName))
    return success();
  Operation *wait = nullptr;
  for (Operation *start : findLoneProducts(launch)) {
    if (wait && wait->getBlock() == start->getBlock())
      startEarlier(start, wait);
    wait = *start->user_begin();
  }
  return success();
}

namespace {
struct PipelineProducts
    : fp8gemm::impl::PipelineProductsBase<PipelineProducts> {
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(pipelineProducts);
  }
};
} // namespace
