// Has a consumer start several products together, so that it pays WGMMA's
// latency once for all of them.

#include "Products.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_OVERLAPPRODUCTS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Moves `next` up to the products from `first` to `last`, whose waits follow
/// them. Only arithmetic and reads of scales may lie between.
static LogicalResult joinProducts(Operation *first, Operation *last,
                                  Operation *next) {
  Operation *lastWait = *last->user_begin(), *wait = next->getNextNode();
  SmallVector<Operation *> reads;
  for (Operation *op = lastWait->getNextNode(); op != next;
       op = op->getNextNode()) {
    if (isa<ReadScalesOp>(op))
      reads.push_back(op);
    else if (!isPure(op))
      return failure();
  }
  // A read between two WGMMAs would hold up the second.
  IRRewriter rewriter(next);
  for (Operation *read : reads) {
    if (failed(moveValueDefinitions(rewriter, read->getOperands(), first)))
      return failure();
    read->moveBefore(first);
  }
  if (failed(moveValueDefinitions(rewriter, next->getOperands(), first)))
    return failure();
  next->moveAfter(last);
  wait->moveAfter(lastWait);
  return success();
}

static LogicalResult overlapProducts(LaunchOp launch) {
  auto most =
      launch->getAttrOfType<IntegerAttr>(Fp8gemmDialect::kOverlapAttrName);
  if (!most)
    return success();
  SmallVector<Operation *> together;
  for (Operation *start : findLoneProducts(launch)) {
    if (together.empty() || most.getValue().sle(together.size()) ||
        start->getBlock() != together.front()->getBlock() ||
        failed(joinProducts(together.front(), together.back(), start)))
      together.clear();
    together.push_back(start);
  }
  launch->removeAttr(Fp8gemmDialect::kOverlapAttrName);
  return success();
}

namespace {
struct OverlapProducts : fp8gemm::impl::OverlapProductsBase<OverlapProducts> {
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(overlapProducts);
  }
};
} // namespace
