// Chooses the schedule that fits the budget and has the lowest estimated cost.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/CostModel.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SELECTSCHEDULE
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static ScheduleAttr select(const Problem &problem) {
  ScheduleAttr best;
  double bestTime = 0;
  for (ScheduleAttr schedule : enumerateSchedules(problem)) {
    double time = estimateCost(problem, schedule).microseconds;
    if (!best || time < bestTime) {
      best = schedule;
      bestTime = time;
    }
  }
  return best;
}

static LogicalResult check(MatmulOpInterface op, const Problem &problem) {
  auto emitError = [&] { return op->emitError("impossible schedule: "); };
  ScheduleAttr schedule = op.getScheduleAttr();
  if (problem.grouping &&
      failed(problem.grouping.verifySchedule(schedule, emitError)))
    return failure();
  if (llvm::Error error = checkBudget(problem, schedule))
    return emitError() << llvm::toString(std::move(error));
  return success();
}

namespace {
struct SelectSchedule : fp8gemm::impl::SelectScheduleBase<SelectSchedule> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto schedule = [&](MatmulOpInterface op) {
      Problem problem = Problem::get(op, expectedM);
      if (!op.getScheduleAttr())
        op.setScheduleAttr(select(problem));
      return check(op, problem);
    };
    if (failed(
            chip::checkTarget(target, [&] { return function.emitError(); })) ||
        failed(rewriteEach<MatmulOpInterface>(function, schedule)))
      signalPassFailure();
  }
};
} // namespace
