// A tile has only a few 128x128 scales in each block of K. Copying those block
// by block would slow the consumers down, so all are copied before the loop.

#include "fp8gemm/Dialect/Transforms/Budget.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"
#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_HOISTSCALES
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t countBlocks(LoadScalesOp load) {
  return load.getSource().getType().getShape().back();
}

/// Whether only K changes from one iteration of `loop` to the next, and the
/// tile's scales for all of K are few enough.
static bool canHoist(LoadScalesOp load, scf::ForOp loop,
                     ScheduleAttr schedule) {
  auto tile = dyn_cast<ForEachTileOp>(loop->getParentOp());
  return tile && load.getScaling() &&
         load.getIndices().back() == loop.getInductionVar() &&
         llvm::all_of(
             load.getIndices().drop_back(),
             [&](Value index) { return loop.isDefinedOutsideOfLoop(index); }) &&
         llvm::all_of(load->getUsers(), llvm::IsaPred<SpreadOp>) &&
         hoistsScales(schedule, load.getScalingAttr(),
                      load.getType().getNumElements(), countBlocks(load));
}

static void readFromTable(SpreadOp spread, Value table, Value k) {
  Emitter emitter(spread);
  int64_t size = getSizeAlong(spread.getType(), spread.getAxis());
  int64_t run = size / spread.getScales().getType().getNumElements();
  spread->replaceAllUsesWith(ReadScalesOp::create(
      emitter, spread.getType(), table, emitter.of(k) / kBlock * size, run,
      spread.getAxis()));
  spread.erase();
}

static void hoist(scf::ForOp loop, ArrayRef<LoadScalesOp> loads) {
  auto tables = llvm::map_to_vector<4>(loads, [](LoadScalesOp load) {
    return BufferType::getScales(
        load.getContext(), load.getType().getNumElements() * countBlocks(load));
  });
  Emitter emitter(loop->getParentOp());
  Value ring = RingShape{kTileRingDepth, 1, tables}.create(emitter);

  emitter.setInsertionPoint(loop);
  auto acquire = AcquireOp::create(emitter, ring);
  for (auto [position, table] : llvm::enumerate(acquire.getBuffers())) {
    LoadScalesOp load = loads[position];
    SmallVector<Value> indices(load.getIndices());
    indices.back() = emitter.i32(0);
    CopyScalesOp::create(emitter, load.getSource(), indices,
                         load.getScalingAttr(), load.getStep(),
                         countBlocks(load), table, acquire.getSlot());
  }
  CommitOp::create(emitter, acquire.getSlot());

  auto wait = WaitOp::create(emitter, ring);
  for (auto [load, table] : llvm::zip(loads, wait.getBuffers())) {
    for (Operation *user : llvm::to_vector(load->getUsers()))
      readFromTable(cast<SpreadOp>(user), table, loop.getInductionVar());
    load->erase();
  }
  emitter.setInsertionPointAfter(loop);
  ReleaseOp::create(emitter, wait.getSlot());
}

static LogicalResult hoistScales(LaunchOp launch) {
  if (contains<RoleOp>(launch))
    return success();
  llvm::MapVector<scf::ForOp, SmallVector<LoadScalesOp>> loadsByLoop;
  launch.walk([&](LoadScalesOp load) {
    auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
    if (loop && canHoist(load, loop, launch.getSchedule()))
      loadsByLoop[loop].push_back(load);
  });
  for (auto &[loop, loads] : loadsByLoop)
    hoist(loop, loads);
  return success();
}

namespace {
struct HoistScales : fp8gemm::impl::HoistScalesBase<HoistScales> {
  void runOnOperation() override {
    if (failed(rewriteEach<LaunchOp>(getOperation(), hoistScales)))
      signalPassFailure();
  }
};
} // namespace
