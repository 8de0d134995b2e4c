// A tile has only a few 128x128 scales in each block of K. Copying those block
// by block would slow the consumers down, so all are copied before the loop.

#include "CheckOrder.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_HOISTSCALES
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t countBlocks(LoadScalesOp load) {
  return load.getSource().getType().getShape().back();
}

/// Why the scales that `load` gives for all of K cannot be copied at once, or
/// nothing.
static StringRef findObstacle(LoadScalesOp load, scf::ForOp loop,
                              ScheduleAttr schedule) {
  if (!load.getScaling() ||
      load.getIndices().back() != loop.getInductionVar() ||
      !llvm::all_of(load.getIndices().drop_back(), [&](Value index) {
        return loop.isDefinedOutsideOfLoop(index);
      }))
    return "its position does not change along K alone";
  if (!llvm::all_of(load->getUsers(), llvm::IsaPred<SpreadOp>))
    return "its result is used by something other than 'spread'";
  if (!hoistsScales(schedule, load.getScalingAttr(),
                    load.getType().getNumElements(), countBlocks(load)))
    return "hoisting pays only for a large tile with few scales and a static K";
  return {};
}

static void readFromTable(SpreadOp spread, Value table, Value k,
                          ScalingAttr scaling, PatternRewriter &rewriter) {
  Emitter emitter(spread, rewriter);
  int64_t size = getSizeAlong(spread.getType(), spread.getAxis());
  int64_t run = size / spread.getScales().getType().getNumElements();
  Int first = emitter.of(k) / scaling.getColumns() * size;
  rewriter.replaceOp(spread,
                     ReadScalesOp::create(emitter, spread.getType(), table,
                                          first, run, spread.getAxis()));
}

static LogicalResult hoistFromLoop(scf::ForOp loop, PatternRewriter &rewriter) {
  if (!isa<ForEachTileOp>(loop->getParentOp()))
    return failure();
  ScheduleAttr schedule = loop->getParentOfType<LaunchOp>().getSchedule();
  SmallVector<LoadScalesOp> loads;
  for (LoadScalesOp load : loop.getOps<LoadScalesOp>()) {
    if (StringRef why = findObstacle(load, loop, schedule); !why.empty())
      std::ignore = rewriter.notifyMatchFailure(load, why);
    else
      loads.push_back(load);
  }
  if (loads.empty())
    return failure();

  auto tables = llvm::map_to_vector<4>(loads, [](LoadScalesOp load) {
    return BufferType::get(
        load.getContext(),
        {load.getType().getNumElements() * countBlocks(load)},
        load.getType().getElementType(), /*swizzle=*/0);
  });
  Emitter emitter(loop->getParentOp(), rewriter);
  Value ring =
      getLoadsRing(schedule, /*perBlock=*/false, tables).create(emitter);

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
      readFromTable(cast<SpreadOp>(user), table, loop.getInductionVar(),
                    load.getScalingAttr(), rewriter);
    rewriter.eraseOp(load);
  }
  emitter.setInsertionPointAfter(loop);
  ReleaseOp::create(emitter, wait.getSlot());
  return success();
}

static LogicalResult hoistScales(LaunchOp launch) {
  if (failed(checkOrder(launch)))
    return failure();
  RewritePatternSet patterns(launch.getContext());
  patterns.add(hoistFromLoop);
  optimizeWithPatterns(launch, std::move(patterns), "hoist-scales");
  return success();
}

namespace {
struct HoistScales : fp8gemm::impl::HoistScalesBase<HoistScales> {
  LogicalResult runStep() override { return lowerEach<LaunchOp>(hoistScales); }
};
} // namespace
