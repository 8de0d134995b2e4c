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
    return BufferType::get(
        load->getContext(), {type.getNumElements() + getRowAlignment(scales)},
        type.getElementType().isInteger()
            ? type.getElementType()
            : getStagedScaleType(scales.getScalingAttr(),
                                 scales.getSource().getType().getElementType()),
        /*swizzle=*/0);
  int64_t rows = type.getDimSize(0);
  int64_t columns = getOperandColumns(type.getElementType());
  if (rows % chip::kSwizzleRows == 0 && rows <= chip::kMaxBoxSide &&
      type.getDimSize(1) == columns)
    return getOperandBuffer(rows, type.getElementType());
  load->emitOpError() << "must load " << columns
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
    if (ScalingAttr scaling = scales.getScalingAttr();
        scaling && scaling.getDepth() == chip::kMmaDepth)
      load->getParentOfType<LaunchOp>()->setAttr(
          Fp8gemmDialect::kNarrowScalesAttrName, emitter.getUnitAttr());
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

static Value startProduct(Emitter &emitter, DotOp dot,
                          const IRMapping &buffers) {
  Int origin = emitter.i32(0);
  auto type = PendingType::get(dot.getContext(), dot.getType());
  Value rhs = buffers.lookup(dot.getRhs());
  if (auto unpack = dot.getLhs().getDefiningOp<UnpackOp>())
    return MmaStartPackedOp::create(
        emitter, type, buffers.lookup(unpack.getWords()), origin, rhs, origin,
        buffers.lookupOrNull(Value(unpack.getExponents())),
        /*registers=*/Value(), unpack.getPacking(), dot.getFirst(),
        dot.getDepth());
  return MmaStartOp::create(emitter, type, buffers.lookup(dot.getLhs()), origin,
                            rhs, origin, dot.getAddend(),
                            /*accumulate=*/dot.getAddend() != nullptr,
                            dot.getFirst(), dot.getDepth());
}

/// Makes `user` read from the buffers that stand for its operands.
static Operation *readFromBuffers(Operation *user, const IRMapping &buffers) {
  Emitter emitter(user);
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
    reader = MmaWaitOp::create(emitter, dot.getType(),
                               startProduct(emitter, dot, buffers));
  }
  user->replaceAllUsesWith(reader);
  user->erase();
  return reader;
}

/// Only WGMMA's left operand can come from registers.
static LogicalResult checkUnpacked(UnpackOp unpack) {
  for (OpOperand &use : unpack->getUses()) {
    auto dot = dyn_cast<DotOp>(use.getOwner());
    if (!dot || &use != &dot.getLhsMutable() || dot.getAddend())
      return use.getOwner()->emitOpError(
          "cannot use unpacked weights, which must be the left operand of a "
          "product that has no addend; B is that under swap");
  }
  return success();
}

/// The ops that use `loads`, in order, perhaps by way of an `unpack`.
static FailureOr<SmallVector<Operation *>>
collectUsers(ArrayRef<Operation *> loads) {
  SetVector<Operation *> users;
  for (Operation *load : loads) {
    for (Operation *user : load->getUsers()) {
      if (isa<UnpackOp>(user))
        users.insert(user->user_begin(), user->user_end());
      else
        users.insert(user);
    }
  }
  auto isLoaded = [&](Value value) {
    auto unpack = value.getDefiningOp<UnpackOp>();
    return llvm::all_of(
        unpack ? ValueRange(unpack->getOperands()) : ValueRange(value),
        [&](Value part) {
          return llvm::is_contained(loads, part.getDefiningOp());
        });
  };
  for (Operation *user : users) {
    auto dot = dyn_cast<DotOp>(user);
    bool readsSlot = isa<SpreadOp>(user) ||
                     (dot && isLoaded(dot.getLhs()) && isLoaded(dot.getRhs()));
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

  for (Operation *load : loads) {
    // All that can be left are `unpack`s, which nothing uses any more.
    for (Operation *unpack : llvm::to_vector(load->getUsers()))
      unpack->erase();
    load->erase();
  }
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
  if (failed(checkOrder(launch)) ||
      failed(rewriteEach<UnpackOp>(launch, checkUnpacked)))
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
