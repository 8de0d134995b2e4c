// Finds each expert layer, and has the selector's choices for it written into
// the IR.

#include "LayerPlanner.h"
#include "fp8gemm/Schedule/Selector.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PLANEXPERTS
#include "fp8gemm/Schedule/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct PlanExperts : fp8gemm::impl::PlanExpertsBase<PlanExperts> {
  using Base::Base;

  LogicalResult plan(const Selector &selector,
                     ArrayRef<ExpertMatmulOpInterface> layer) {
    // Selection looks at both ops, so neither is rewritten yet.
    SmallVector<ScheduleTable, 2> tables;
    for (ExpertMatmulOpInterface op : layer) {
      if (op->getNumResults() != 0)
        return op->emitOpError(
            "must go through one-shot-bufferize before plan-experts");
      if (layer.size() == 1 && isa<DispatchMatmulOp>(*op) &&
          op.getPath() == ExpertPath::Sorted)
        return op->emitOpError(
            "can be sorted only if its results go to one sorted combine_matmul "
            "with the same routing, and nowhere else");
      FailureOr<ScheduleTable> table = selector.select(op);
      if (failed(table))
        return failure();
      if (explain)
        emitRemark(op.getLoc(), selector.explain(op, *table));
      tables.push_back(std::move(*table));
    }
    LayerPlanner(layer.front()).rewrite(layer, tables);
    return success();
  }

  void runOnOperation() override {
    SmallVector<SmallVector<ExpertMatmulOpInterface, 2>> layers;
    getOperation().walk([&](ExpertMatmulOpInterface op) {
      // It has been planned before.
      if (op->getParentOfType<DependentOp>() && op.getScheduleAttr() &&
          op.getPath() == ExpertPath::Direct)
        return;
      ExpertMatmulOpInterface partner = findPartner(op);
      if (!partner)
        layers.push_back({op});
      else if (isa<DispatchMatmulOp>(*op))
        layers.push_back({op, partner});
    });
    if (layers.empty())
      return markAllAnalysesPreserved();
    FailureOr<Selector> selector = Selector::create(
        getOperation().getLoc(), {target, expectedM, smLimit, tuningFile});
    if (failed(selector) ||
        !llvm::all_of(layers, [&](ArrayRef<ExpertMatmulOpInterface> layer) {
          return succeeded(plan(*selector, layer));
        }))
      signalPassFailure();
  }
};
} // namespace
