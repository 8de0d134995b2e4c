// Upstream's wait always has a time limit, which ptxas turns into a sleep. A
// warp wakes from that late enough to cost small tiles up to a tenth of their
// speed, so a wait whose limit is zero gets none at all.

#include "Conversion/NVVMCommon/InlinePtx.h"
#include "fp8gemm/Conversion/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPINWAITS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult spin(nvgpu::MBarrierTryWaitParityOp wait,
                          PatternRewriter &rewriter) {
  if (!matchPattern(wait.getTicks(), m_Zero()))
    return rewriter.notifyMatchFailure(wait, "its time limit is not zero");
  Emitter emitter(wait, rewriter);
  Type i32 = emitter.getI32Type();
  Value address = nvgpu::MBarrierGetOp::create(emitter, i32, wait.getBarriers(),
                                               wait.getMbarId());
  ptx::spinWait(emitter, address,
                arith::ExtUIOp::create(emitter, i32, wait.getPhaseParity()));
  rewriter.eraseOp(wait);
  return success();
}

namespace {
struct SpinWaits : fp8gemm::impl::SpinWaitsBase<SpinWaits> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(spin);
    optimizeWithPatterns(getOperation(), std::move(patterns), "spin-waits");
  }
};
} // namespace
