// Writes the selector's choice into the IR: as an attribute, or as a branch on
// M for each schedule.

#include "Branches.h"
#include "fp8gemm/Dialect/IR/ShapeRules.h"
#include "fp8gemm/Schedule/Selector.h"
#include "fp8gemm/Support/Rewriting.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SELECTSCHEDULE
#include "fp8gemm/Schedule/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static Int emitM(Emitter &host, MatmulOpInterface op) {
  auto [operand, dimension] = getProblemExtents(op).m;
  if (isa<MemRefType>(operand.getType()))
    return host.size(operand.value, dimension);
  return host.of(tensor::DimOp::create(host, operand.value, dimension)).toI64();
}

/// Exactly one branch is taken, and the others pass the destination along. They
/// follow each other instead of nesting, which keeps each launch's guard short.
static void branchOnM(MatmulOpInterface op, const ScheduleTable &table) {
  Emitter host(op);
  Int m = emitM(host, op);
  llvm::MapVector<ScheduleAttr, Value> conditions;
  for (const TableEntry &entry : table) {
    Value &condition = conditions[entry.schedule];
    Int inRange = emitContains(entry.range, m);
    condition = condition ? host.of(condition) | inRange : inRange;
  }

  // On memrefs there is no result, and so nothing to pass along.
  bool onTensors = op->getNumResults() > 0;
  SmallVector<Value> destinations(
      cast<DestinationStyleOpInterface>(*op).getDpsInits());
  for (auto [schedule, condition] : conditions) {
    auto branch = scf::IfOp::create(host, op->getResultTypes(), condition,
                                    /*withElseRegion=*/onTensors);
    OpBuilder thenBuilder = branch.getThenBodyBuilder();
    auto copy = cast<DestinationStyleOpInterface>(thenBuilder.clone(*op));
    cast<MatmulOpInterface>(*copy).setScheduleAttr(schedule);
    if (!onTensors)
      continue;
    for (auto [operand, value] :
         llvm::zip(copy.getDpsInitsMutable(), destinations))
      operand.set(value);
    scf::YieldOp::create(thenBuilder, op.getLoc(), copy->getResults());
    OpBuilder elseBuilder = branch.getElseBodyBuilder();
    scf::YieldOp::create(elseBuilder, op.getLoc(), destinations);
    destinations = branch.getResults();
  }
  if (onTensors)
    op->replaceAllUsesWith(destinations);
  op->erase();
}

namespace {
struct SelectSchedule : fp8gemm::impl::SelectScheduleBase<SelectSchedule> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Selector> selector = Selector::create(
        getOperation().getLoc(), {target, expectedM, smLimit, tuningFile});
    if (failed(selector))
      return signalPassFailure();

    auto schedule = [&](MatmulOpInterface op) {
      // Their schedules depend on the path, which `plan-experts` chooses.
      if (isa<ExpertMatmulOpInterface>(*op))
        return success();
      FailureOr<ScheduleTable> selected = selector->select(op);
      if (failed(selected))
        return failure();
      if (explain)
        emitRemark(op.getLoc(), selector->explain(op, *selected));
      if (selected->size() == 1)
        op.setScheduleAttr(selected->front().schedule);
      else
        branchOnM(op, *selected);
      return success();
    };
    if (failed(rewriteEach<MatmulOpInterface>(getOperation(), schedule)))
      signalPassFailure();
  }
};
} // namespace
