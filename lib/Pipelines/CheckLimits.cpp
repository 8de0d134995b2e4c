// Refuses at once what would overflow the stack, or compile for minutes.

#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Pipelines/Passes.h"
#include "fp8gemm/Schedule/ScheduleTable.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CHECKLIMITS
#include "fp8gemm/Pipelines/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr size_t kMaxRegionDepth = 64;
constexpr size_t kMaxEpilogueOps = 1024;
constexpr size_t kMaxGenericOps = 32768;
constexpr size_t kMaxMatmuls = 1024;

static WalkResult checkDepth(Operation *op) {
  size_t depth = 0;
  for (Operation *outer = op->getParentOp(); outer;
       outer = outer->getParentOp())
    ++depth;
  if (depth <= kMaxRegionDepth)
    return success();
  emitError(op->getLoc()) << "regions are nested more than " << kMaxRegionDepth
                          << " deep";
  return failure();
}

static size_t countOps(Operation *root,
                       function_ref<bool(Operation *)> matches) {
  size_t total = 0;
  root->walk([&](Operation *op) { total += matches(op); });
  return total;
}

static LogicalResult checkCount(Operation *op, size_t found, size_t limit,
                                StringRef what) {
  if (found <= limit)
    return success();
  return emitError(op->getLoc())
         << "this " << op->getName() << " has " << found << " " << what
         << ", but the limit is " << limit;
}

static bool isArithmetic(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>();
}

/// The limits on later levels leave room for what lowering adds, so that the IR
/// after any step is within them if its source was.
static WalkResult checkLength(Operation *op) {
  if (isa<MatmulOpInterface>(op))
    return checkCount(op, countOps(op, isArithmetic), kMaxEpilogueOps,
                      "ops in its epilogue, where a tanh counts as about 20");
  if (isa<linalg::GenericOp>(op))
    return checkCount(op, countOps(op, isArithmetic), kMaxGenericOps,
                      "arithmetic ops, where a tanh counts as about 20");
  if (auto launch = dyn_cast<LaunchOp>(op);
      launch && launch.getOps<RoleOp>().empty() && !launch.getThreads())
    return checkCount(op, countOps(op, isArithmetic), 2 * kMaxEpilogueOps,
                      "arithmetic ops");
  if (!isa<func::FuncOp>(op))
    return success();
  size_t unscheduled = countOps(op, [](Operation *inner) {
    auto matmul = dyn_cast<MatmulOpInterface>(inner);
    return matmul && !matmul.getScheduleAttr();
  });
  size_t kernels = countOps(op, [](Operation *inner) {
    return isLevel0(inner) || isa<LaunchOp, LaunchThreadsOp>(inner);
  });
  return success(
      succeeded(checkCount(op, unscheduled, kMaxMatmuls, "matmuls")) &&
      succeeded(checkCount(
          op, kernels, (kMaxSchedulesPerTable + 1) * kMaxMatmuls, "kernels")));
}

namespace {
struct CheckLimits : fp8gemm::impl::CheckLimitsBase<CheckLimits> {
  void runOnOperation() override {
    // From the outside in, so that the walk itself never goes too deep.
    if (getOperation()
            ->walk<WalkOrder::PreOrder>(checkDepth)
            .wasInterrupted() ||
        getOperation()->walk(checkLength).wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
