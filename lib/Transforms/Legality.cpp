// What is legal before and after each step. So that the pipeline can resume
// from any level, a step with no work to do needs nothing.

#include "fp8gemm/Transforms/Step.h"

#include "fp8gemm/Dialect/IR/Level0.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/VectorInterfaces.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static ScheduleAttr getSchedule(Operation *op) {
  return op->getParentOfType<LaunchOp>().getSchedule();
}

template <typename... OpTs>
static bool any(Operation *op) {
  return isa<OpTs...>(op);
}

template <typename... OpTs>
static bool anyOnThreads(Operation *op) {
  return isa<OpTs...>(op) && op->getParentOfType<LaunchThreadsOp>();
}

template <typename OpT, bool (*Holds)(OpT)>
static bool where(Operation *op) {
  auto typed = dyn_cast<OpT>(op);
  return typed && Holds(typed);
}

static bool isOnTensors(Operation *op) {
  return isLevel0(op) && isa<TensorType>(op->getOperand(0).getType());
}
static bool isUnscheduled(MatmulOpInterface op) {
  return !op.getScheduleAttr() && !isa<ExpertMatmulOpInterface>(*op);
}
static bool isUnplanned(ExpertMatmulOpInterface op) {
  return !op.getScheduleAttr() || op.getPath() != ExpertPath::Direct;
}
static bool copiesGatheredRows(memref::CopyOp copy) {
  return copy.getSource().getDefiningOp<GatherRowsOp>();
}
static bool isLinalg(Operation *op) {
  return op->getName().getDialectNamespace() == "linalg";
}
static bool accessesGlobalMemory(Operation *op) {
  if (!anyOnThreads<memref::LoadOp, memref::StoreOp>(op))
    return anyOnThreads<VectorTransferOpInterface, memref::AtomicRMWOp>(op);
  Value memref = op->getOperand(isa<memref::StoreOp>(op));
  return !memref.getParentRegion()->getParentOfType<LaunchThreadsOp>();
}
static bool isUnswapped(ForEachTileOp tile) {
  return getSchedule(tile).getSwap() && tile.getSwapped() != true;
}
static bool isUnsplit(ForEachTileOp tile) {
  return getSchedule(tile).getSplitK() > 1 && tile.getSplit() != true;
}
static bool loadsOperandOrScales(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  return load ? load.loadsOperand() : isa<LoadScalesOp, UnpackOp>(op);
}
static bool isOneThread(LaunchOp launch) {
  return launch.getOps<RoleOp>().empty() && !launch.getThreads();
}
static bool isOnTiles(RoleOp role) {
  return role.getGranularity() == Granularity::Tiles;
}
static bool spansConsumers(BlockMaxOp op) { return op.getAxis() == Axis::Rows; }
/// Scales are few, and have any strides, so they are not for TMA.
static bool isForTma(StoreOp store) {
  return !store.getScales() && getSchedule(store).getStoreStages() > 0;
}
static bool lacksStage(Operation *op) {
  return isa<AcquireOp, WaitOp>(op) && op->getNumOperands() == 1;
}
static bool isRolled(LaunchOp launch) {
  return launch.getSchedule().getUnroll() > 1 && !launch.getUnrolled();
}
static bool lacksOffsets(RingOp ring) { return !ring.getOffsets(); }
static bool usesAccumulators(Operation *op) {
  return (llvm::any_of(op->getOperands(), isAccumulator) ||
          llvm::any_of(op->getResults(), isAccumulator) ||
          isa<MmaStartOpInterface>(op)) &&
         op->getParentOfType<LaunchOp>();
}

namespace {
struct Step {
  StringLiteral name;
  /// The ops that it works on. None is left afterwards, unless it `Keeps` them.
  bool (*takes)(Operation *);
  /// The steps that must have no work left in a launch where this one has some.
  std::array<StringRef, 5> needs = {};
  enum : uint8_t {
    Removes,
    /// As `Removes`. It copies loop nests, which must hold no `scf.while`.
    Copies,
    Keeps
  } effect = Removes;
};
} // namespace

// The passes that have no row only improve what they find, and take any IR.
// clang-format off
constexpr Step kSteps[] = {
  {"select-schedule", where<MatmulOpInterface, isUnscheduled>},
  {"one-shot-bufferize", isOnTensors},
  {"assert-shapes", isLevel0, {"one-shot-bufferize"}, Step::Keeps},
  {"plan-experts", where<ExpertMatmulOpInterface, isUnplanned>},

  {"expand-quantize", any<QuantizeOp>, {"one-shot-bufferize"}},
  {"expand-pack-weights", any<PackWeightsOp>, {"one-shot-bufferize"}},
  {"expand-route", any<RouteOp>, {"one-shot-bufferize"}},
  {"expand-map-ids", any<MapIdsOp>, {"one-shot-bufferize"}},
  {"expand-copy", where<memref::CopyOp, copiesGatheredRows>},
  {"expand-combine", any<CombineOp>, {"one-shot-bufferize"}},
  {"expand-linalg", isLinalg},
  {"lower-forall", any<scf::ForallOp>},
  {"lower-collectives",
   anyOnThreads<gpu::SubgroupReduceOp, gpu::AllReduceOp, gpu::BarrierOp, PrefixSumOp>},
  {"lower-transfers", accessesGlobalMemory},

  {"tile", any<MatmulOpInterface>, {"select-schedule", "one-shot-bufferize", "plan-experts"}},
  {"swap-operands", where<ForEachTileOp, isUnswapped>},
  {"split-k", where<ForEachTileOp, isUnsplit>},
  {"expand-scales", any<ScaledDotOp>},
  {"hoist-scales", where<LaunchOp, isOneThread>, {}, Step::Keeps},
  {"stage-operands", loadsOperandOrScales, {"swap-operands", "split-k", "expand-scales"}},

  {"specialize-warps", where<LaunchOp, isOneThread>,
   {"swap-operands", "split-k", "stage-operands"}, Step::Copies},
  {"partition-tile", where<RoleOp, isOnTiles>, {"swap-operands", "stage-operands"}, Step::Copies},
  {"share-sums", any<SumSplitsOp>, {"specialize-warps", "partition-tile"}},
  {"share-maxima", where<BlockMaxOp, spansConsumers>, {"specialize-warps", "partition-tile"}},
  {"stage-output", where<StoreOp, isForTma>,
   {"specialize-warps", "partition-tile", "share-sums"}, Step::Copies},
  {"lower-tile-loop", any<ForEachTileOp>, {"swap-operands", "split-k"}},
  {"assign-stages", lacksStage, {"specialize-warps", "lower-tile-loop"}},
  {"unroll-k", where<LaunchOp, isRolled>},
  {"allocate-smem", where<RingOp, lacksOffsets>},

  {"lower-rings", any<RingOp>, {"specialize-warps", "assign-stages", "allocate-smem"}},
  {"lower-copies",
   any<CopyInOp, CopyRowsOp, CopyScalesOp, CopyOutOp, ClearOp, LoadNumberOp,
       WriteNumberOp, ReadNumberOp>,
   {"lower-rings"}},
  {"distribute-fragments", usesAccumulators,
   {"stage-operands", "partition-tile", "share-sums", "share-maxima"}},
  {"lower-roles", any<RoleOp>,
   {"lower-tile-loop", "lower-rings", "lower-copies", "distribute-fragments"}}};
// clang-format on

static const Step *findStep(StringRef name) {
  name.consume_front("fp8gemm-");
  const Step *step = llvm::find_if(
      kSteps, [&](const Step &other) { return other.name == name; });
  return step == std::end(kSteps) ? nullptr : step;
}

static Operation *findFirst(Operation *root, bool (*matches)(Operation *)) {
  Operation *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!matches(op))
      return WalkResult::advance();
    found = op;
    return WalkResult::interrupt();
  });
  return found;
}

static LogicalResult checkNeeds(const Step &step, Operation *unit) {
  if (!findFirst(unit, step.takes))
    return success();
  for (StringRef need : step.needs)
    if (const Step *earlier = findStep(need))
      if (Operation *op = findFirst(unit, earlier->takes))
        return op->emitOpError()
               << "must go through " << need << " before " << step.name;
  if (step.effect == Step::Copies)
    if (Operation *loop = findFirst(unit, any<scf::WhileOp>))
      return loop->emitOpError("is not supported in a launch that has yet to "
                               "go through ")
             << step.name;
  return success();
}

static LogicalResult checkBefore(const Step &step, Operation *function) {
  WalkResult result =
      function->walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (!isa<LaunchOp>(op) && !isLevel0(op))
          return WalkResult::advance();
        return succeeded(checkNeeds(step, op)) ? WalkResult::skip()
                                               : WalkResult::interrupt();
      });
  return failure(result.wasInterrupted());
}

static LogicalResult checkAfter(const Step &step, Operation *function) {
  if (step.effect != Step::Keeps)
    if (Operation *op = findFirst(function, step.takes))
      return op->emitOpError("is in a place where ")
             << step.name << " cannot lower it";
  return success();
}

bool StepPass::hasWork(Operation *op) {
  const Step *step = findStep(getArgument());
  return !step || findFirst(op, step->takes);
}

void StepPass::runOnOperation() {
  inferAttributes(getOperation());
  const Step *step = findStep(getArgument());
  if ((step && failed(checkBefore(*step, getOperation()))) ||
      failed(runStep()) || (step && failed(checkAfter(*step, getOperation()))))
    signalPassFailure();
}
