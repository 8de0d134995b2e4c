// What every pass that lowers a kernel does around its own work.

#ifndef FP8GEMM_TRANSFORMS_STEP_H
#define FP8GEMM_TRANSFORMS_STEP_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Rewriting.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

/// Infers the attributes that stored or hand-written IR may leave out.
void inferAttributes(Operation *root);

/// Calls `inferAttributes`, and holds the pass to its row in Legality.cpp: the
/// steps that it needs have been done before it, and its own is done after it.
class StepPass : public OperationPass<func::FuncOp> {
protected:
  using OperationPass::OperationPass;

  virtual LogicalResult runStep() = 0;

  /// `rewriteEach` over the `OpT`s that are, or hold, work for this step.
  template <typename OpT, typename Rewrite>
  LogicalResult lowerEach(Rewrite rewrite) {
    return rewriteEach<OpT>(getOperation(), [&](OpT op) -> LogicalResult {
      return hasWork(op) ? rewrite(op) : success();
    });
  }

private:
  void runOnOperation() final;
  bool hasWork(Operation *op);
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_STEP_H
