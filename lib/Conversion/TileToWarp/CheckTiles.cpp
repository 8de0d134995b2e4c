// The rules of level 1 that later steps rely on.

#include "CheckTiles.h"

#include "fp8gemm/Support/Rewriting.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// As the schedule names the sides.
static SmallVector<int64_t, 2> getSides(VectorType type,
                                        ScheduleAttr schedule) {
  SmallVector<int64_t, 2> sides(type.getShape());
  if (schedule.getSwap())
    std::reverse(sides.begin(), sides.end());
  return sides;
}

static bool isTile(VectorType type, ScheduleAttr schedule) {
  return ArrayRef(getSides(type, schedule)) ==
         ArrayRef<int64_t>{schedule.getTileM(), schedule.getTileN()};
}

static LogicalResult checkStore(StoreOp store) {
  ScheduleAttr schedule = store->getParentOfType<LaunchOp>().getSchedule();
  VectorType type = store.getValue().getType();
  if (isTile(type, schedule))
    return success();
  SmallVector<int64_t, 2> sides = getSides(type, schedule);
  return store.emitOpError()
         << "stores a " << sides[0] << "x" << sides[1]
         << " tile, but the schedule's is " << schedule.getTileM() << "x"
         << schedule.getTileN();
}

static bool isUniform(Value vector) {
  SplatElementsAttr splat;
  return vector.getDefiningOp<ub::PoisonOp>() ||
         matchPattern(vector, m_Constant(&splat));
}

static LogicalResult checkOperand(OpOperand &operand, LaunchOp launch) {
  auto type = dyn_cast<VectorType>(operand.get().getType());
  Operation *op = operand.getOwner();
  ScheduleAttr schedule = launch.getSchedule();
  if (!type || isOpTriviallyDead(op))
    return success();
  if (!isTile(type, schedule))
    return op->emitOpError("uses a ")
           << type
           << ", but apart from the operands and scales that a launch loads, "
              "each vector must be the schedule's "
           << schedule.getTileM() << "x" << schedule.getTileN() << " tile";
  if (!launch.getRegion().isAncestor(operand.get().getParentRegion()) &&
      !isUniform(operand.get()))
    return op->emitOpError("uses a tile from outside its launch, which only a "
                           "splat constant may be");
  return success();
}

LogicalResult mlir::fp8gemm::checkTiles(LaunchOp launch) {
  if (failed(rewriteEach<StoreOp>(launch, checkStore)))
    return failure();
  int64_t loops = 0;
  WalkResult result = launch.getBody()->walk([&](Operation *op) -> WalkResult {
    auto loop = dyn_cast<ForEachTileOp>(op);
    if (loop && !loop.getPadding() && launch.getSchedule().getDynamic() &&
        (++loops > 1 || op->getParentOp() != launch))
      return op->emitOpError("must be its launch's only loop over tiles, and "
                             "in no other loop or branch, since the schedule "
                             "is dynamic");
    return success(llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
      return succeeded(checkOperand(operand, launch));
    }));
  });
  return failure(result.wasInterrupted());
}
