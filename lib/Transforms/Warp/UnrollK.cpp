// Unrolls the loops that multiply, so that their bookkeeping hides behind
// WGMMA.

#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_UNROLLK
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// MLIR 22's unrolling miscounts a loop that ends before it starts, and crashes
/// on one whose trip count is static while its bounds are not. An upper bound
/// that is a maximum of the two avoids both.
static LogicalResult unroll(scf::ForOp loop, int64_t factor) {
  if (loop.getUnsignedCmp())
    return failure();
  if (!getConstantIntValues(getAsOpFoldResult(
          loop->getOperands().take_front(loop.getNumControlOperands())))) {
    OpBuilder builder(loop);
    loop.setUpperBound(arith::MaxSIOp::create(
        builder, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound()));
  }
  return loopUnrollByFactor(loop, factor);
}

static LogicalResult unrollK(LaunchOp launch) {
  int64_t factor = launch.getSchedule().getUnroll();
  launch.setUnrolled(true);

  // Versions for part-empty tiles run too seldom to repay their compile time.
  SmallVector<scf::ForOp> loops;
  size_t mostProducts = 1;
  launch.walk([&](scf::ForOp loop) {
    size_t products = llvm::range_size(loop.getOps<MmaStartOpInterface>());
    if (products > mostProducts)
      loops.clear();
    mostProducts = std::max(mostProducts, products);
    if (products == mostProducts)
      loops.push_back(loop);
  });
  for (scf::ForOp loop : loops)
    if (failed(unroll(loop, factor)))
      return loop.emitOpError(
          "cannot be unrolled unless its bounds are signed");
  return success();
}

namespace {
struct UnrollK : fp8gemm::impl::UnrollKBase<UnrollK> {
  LogicalResult runStep() override { return lowerEach<LaunchOp>(unrollK); }
};
} // namespace
