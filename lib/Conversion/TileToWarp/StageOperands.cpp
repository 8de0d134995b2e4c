// Sends operands and scales through shared memory. A load becomes a copy into a
// slot of a ring, and what used the load reads that slot instead.

#include "CheckOrder.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Support/Emitter.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Operands of the tensor core and scales are staged. Other loads stay.
static bool isStaged(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  return isa<LoadScalesOp>(op) || (load && load.loadsOperand());
}

/// See `getScaleLead`.
static int64_t getRowAlignment(LoadScalesOp load) {
  auto tile = load->getParentOfType<ForEachTileOp>();
  if (!tile || !load.getScaling() || load.getStep() != 1 ||
      load.getIndices().drop_back().back() != tile.getRow())
    return 0;
  return getScaleLead(load->getParentOfType<LaunchOp>().getSchedule(),
                      tile.getGroupingAttr(), load.getScalingAttr());
}

/// The entry of its buffer at which the scales that `load` asks for begin.
static Int getFirstEntry(Emitter &emitter, LoadScalesOp load) {
  int64_t alignment = getRowAlignment(load);
  return alignment == 0
             ? emitter.i32(0)
             : emitter.of(load.getIndices().drop_back().back()) % alignment;
}

static BufferType getBufferType(Operation *load) {
  auto type = cast<VectorType>(load->getResult(0).getType());
  if (auto scales = dyn_cast<LoadScalesOp>(load))
    return BufferType::getScales(
        load->getContext(), type.getNumElements() + getRowAlignment(scales));
  int64_t rows = type.getDimSize(0);
  if (rows % chip::kSwizzleRows == 0 && rows <= chip::kMaxBoxSide &&
      type.getDimSize(1) == kPromotionDepth)
    return getOperandBuffer(rows, type.getElementType());
  load->emitOpError() << "must load " << kPromotionDepth
                      << " columns of an operand, and a multiple of "
                      << chip::kSwizzleRows << " rows up to "
                      << chip::kMaxBoxSide;
  return {};
}

/// Whether `values` are known to be the same for all CTAs of a cluster, given
/// that their tiles differ only in `varying`.
static bool areSameInCluster(SetVector<Value> values, Value varying) {
  for (size_t i = 0; i < values.size(); ++i) {
    Value value = values[i];
    if (Operation *op = value.getDefiningOp()) {
      if (!op->getParentOfType<LaunchOp>())
        continue;
      if (!isa_and_nonnull<arith::ArithDialect>(op->getDialect()))
        return false;
      values.insert_range(op->getOperands());
    } else if (auto loop = dyn_cast<scf::ForOp>(
                   value.getParentBlock()->getParentOp())) {
      if (value != loop.getInductionVar())
        return false;
      values.insert_range(
          ArrayRef<Value>{loop.getLowerBound(), loop.getStep()});
    }
  }
  return !values.contains(varying);
}

static bool canMulticast(LoadOp load, ScheduleAttr schedule) {
  auto tile = load->getParentOfType<ForEachTileOp>();
  if (!tile || !schedule.multicasts())
    return false;
  Value varying = schedule.getClusterM() > 1 ? tile.getRow() : tile.getColumn();
  // The CTAs must load the same tile, and take the same steps round its ring.
  SmallVector<Value> deciding(load.getIndices());
  for (Operation *op = load->getParentOp(); op != tile;
       op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      deciding.append(
          {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else
      llvm::append_range(deciding, op->getOperands());
  }
  return areSameInCluster({deciding.begin(), deciding.end()}, varying);
}

static void emitCopy(Operation *load, Value buffer, Value slot,
                     ScheduleAttr schedule) {
  Emitter emitter(load);
  if (auto scales = dyn_cast<LoadScalesOp>(load)) {
    SmallVector<Value> indices(scales.getIndices());
    if (getRowAlignment(scales) > 0) {
      Value &row = indices[indices.size() - 2];
      row = emitter.of(row) - getFirstEntry(emitter, scales);
    }
    CopyScalesOp::create(emitter, scales.getSource(), indices,
                         scales.getScalingAttr(), scales.getStep(),
                         /*blocks=*/1, buffer, slot);
    return;
  }
  auto tile = cast<LoadOp>(load);
  if (tile.getSource().getDefiningOp<GatherRowsOp>()) {
    load->getParentOfType<LaunchOp>()->setAttr(Fp8gemmDialect::kGathersAttrName,
                                               emitter.getUnitAttr());
    for (int64_t first = 0; first < tile.getType().getDimSize(0);
         first += chip::kMmaRows)
      CopyRowsOp::create(emitter, tile.getSource(), tile.getIndices()[0],
                         tile.getIndices()[1], first, /*row_end=*/Value(),
                         buffer, slot);
    return;
  }
  bool isB = tile.getPart() == TilePart::B;
  CopyInOp::create(emitter, tile.getSource(), tile.getIndices(), buffer, slot,
                   /*row_end=*/Value(), canMulticast(tile, schedule),
                   schedule.getStreamB() && isB,
                   /*late=*/!isB && DependentOp::prefetches(load));
}

/// Makes `user` read from the buffers that stand for its operands.
static Operation *readFromBuffers(Operation *user, const IRMapping &buffers) {
  Emitter emitter(user);
  Int origin = emitter.i32(0);
  Operation *reader = nullptr;
  if (auto spread = dyn_cast<SpreadOp>(user)) {
    int64_t run = getSizeAlong(spread.getType(), spread.getAxis()) /
                  spread.getScales().getType().getNumElements();
    Int first = getFirstEntry(emitter,
                              spread.getScales().getDefiningOp<LoadScalesOp>());
    reader = ReadScalesOp::create(emitter, spread.getType(),
                                  buffers.lookup(spread.getScales()),
                                  first * run, run, spread.getAxis());
  } else {
    auto dot = cast<DotOp>(user);
    auto start = MmaStartOp::create(
        emitter, PendingType::get(dot.getContext(), dot.getType()),
        buffers.lookup(dot.getLhs()), origin, buffers.lookup(dot.getRhs()),
        origin, dot.getAddend(), /*accumulate=*/dot.getAddend() != nullptr);
    reader = MmaWaitOp::create(emitter, dot.getType(), start);
  }
  user->replaceAllUsesWith(reader);
  user->erase();
  return reader;
}

/// The ops that use `loads`, in order.
static FailureOr<SmallVector<Operation *>>
collectUsers(ArrayRef<Operation *> loads) {
  SetVector<Operation *> users;
  for (Operation *load : loads)
    users.insert(load->user_begin(), load->user_end());
  for (Operation *user : users) {
    auto dot = dyn_cast<DotOp>(user);
    bool readsSlot =
        isa<SpreadOp>(user) ||
        (dot && llvm::is_contained(loads, dot.getLhs().getDefiningOp()) &&
         llvm::is_contained(loads, dot.getRhs().getDefiningOp()));
    if (!readsSlot || user->getBlock() != loads.back()->getBlock() ||
        user->isBeforeInBlock(loads.back()))
      return user->emitOpError(
          "cannot use these operands or scales: a block must load all of its "
          "own first, and use them itself, in 'scaled_dot', 'dot' and 'spread' "
          "alone");
  }
  SmallVector<Operation *> ordered(users.getArrayRef());
  llvm::sort(ordered, std::mem_fn(&Operation::isBeforeInBlock));
  return ordered;
}

/// Stages the loads of one block through one ring.
static LogicalResult stage(LaunchOp launch, ArrayRef<Operation *> loads) {
  FailureOr<SmallVector<Operation *>> users = collectUsers(loads);
  auto types = llvm::map_to_vector<4>(loads, getBufferType);
  if (failed(users) || llvm::is_contained(types, nullptr))
    return failure();

  ScheduleAttr schedule = launch.getSchedule();
  Operation *scope = loads.front()->getParentOp();
  while (isa<scf::IfOp>(scope))
    scope = scope->getParentOp();
  bool perBlock = !isa<ForEachTileOp>(scope);
  Emitter emitter(launch.getBody()->findAncestorOpInBlock(*loads.front()));
  Value ring = getLoadsRing(schedule, perBlock, types).create(emitter);

  emitter.setInsertionPoint(loads.front());
  auto acquire = AcquireOp::create(emitter, ring);
  for (auto [load, buffer] : llvm::zip(loads, acquire.getBuffers()))
    emitCopy(load, buffer, acquire.getSlot(), schedule);
  emitter.setInsertionPointAfter(loads.back());
  CommitOp::create(emitter, acquire.getSlot());

  auto wait = WaitOp::create(emitter, ring);
  IRMapping buffers;
  for (auto [load, buffer] : llvm::zip(loads, wait.getBuffers()))
    buffers.map(load->getResult(0), buffer);
  Operation *lastReader = wait;
  for (Operation *user : *users)
    lastReader = readFromBuffers(user, buffers);
  emitter.setInsertionPointAfter(lastReader);
  ReleaseOp::create(emitter, wait.getSlot());

  for (Operation *load : loads)
    load->erase();
  return success();
}

static LogicalResult stageOperands(LaunchOp launch) {
  llvm::MapVector<Block *, SmallVector<Operation *>> loadsByBlock;
  launch.walk([&](Operation *op) {
    if (isStaged(op))
      loadsByBlock[op->getBlock()].push_back(op);
  });
  if (contains<RoleOp>(launch))
    return launch.emitOpError("has roles, so it must copy operands and scales "
                              "instead of loading them");
  // Copies move up to the first load of their block, perhaps past a store.
  if (failed(checkOrder(launch)))
    return failure();
  for (auto &[block, loads] : loadsByBlock)
    if (failed(stage(launch, loads)))
      return failure();
  return success();
}

namespace {
struct StageOperands : fp8gemm::impl::StageOperandsBase<StageOperands> {
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(stageOperands);
  }
};
} // namespace
