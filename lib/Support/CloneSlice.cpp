// Clones the part of a loop nest that some ops need.

#include "fp8gemm/Support/LoopNests.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class Slice {
public:
  Slice(Block &source, function_ref<bool(Operation *)> isRoot)
      : source(source) {
    source.walk([&](Operation *op) {
      if (isRoot(op))
        keep(op);
    });
    while (!worklist.empty())
      keepDefinition(worklist.pop_back_val());
  }

  void cloneBlock(OpBuilder &builder, Block &block, IRMapping &mapping) const;

private:
  void keep(Operation *op);
  void keep(Value value);
  void keepDefinition(Value value);

  /// Those of `candidates` that stand beside a result of `op` that is kept.
  SmallVector<Value> filter(Operation *op, ValueRange candidates) const;
  Operation *cloneShell(OpBuilder &builder, Operation *op,
                        IRMapping &mapping) const;

  Block &source;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  SmallVector<Value> worklist;
};
} // namespace

void Slice::keep(Value value) {
  if (source.getParent()->isAncestor(value.getParentRegion()) &&
      values.insert(value).second)
    worklist.push_back(value);
}

void Slice::keep(Operation *op) {
  if (op == source.getParentOp() || !ops.insert(op).second)
    return;
  keep(op->getParentOp());
  // A loop needs an initial value only if it has to carry it.
  OperandRange operands = op->getOperands();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    operands = operands.take_front(loop.getNumControlOperands());
  for (Value operand : operands)
    keep(operand);
}

void Slice::keepDefinition(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (loop && argument != loop.getInductionVar())
      keep(loop.getTiedLoopResult(argument));
    return;
  }
  auto result = cast<OpResult>(value);
  Operation *op = result.getOwner();
  keep(op);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    keep(loop.getTiedLoopInit(result)->get());
  for (Region &region : op->getRegions())
    keep(region.front().getTerminator()->getOperand(result.getResultNumber()));
}

SmallVector<Value> Slice::filter(Operation *op, ValueRange candidates) const {
  SmallVector<Value> kept;
  for (auto [result, candidate] : llvm::zip_equal(op->getResults(), candidates))
    if (values.contains(result))
      kept.push_back(candidate);
  return kept;
}

static SmallVector<Value> lookUp(const IRMapping &mapping, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// Clones `op` with blocks that are still empty.
Operation *Slice::cloneShell(OpBuilder &builder, Operation *op,
                             IRMapping &mapping) const {
  Location location = op->getLoc();
  SmallVector<Value> results = filter(op, op->getResults());
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    auto clone = scf::ForOp::create(
        builder, location, mapping.lookupOrDefault(loop.getLowerBound()),
        mapping.lookupOrDefault(loop.getUpperBound()),
        mapping.lookupOrDefault(loop.getStep()),
        lookUp(mapping, filter(op, loop.getInitArgs())),
        [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
    mapping.map(loop.getInductionVar(), clone.getInductionVar());
    mapping.map(filter(op, loop.getRegionIterArgs()),
                clone.getRegionIterArgs());
    mapping.map(results, clone.getResults());
    return clone;
  }
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    auto clone = scf::IfOp::create(
        builder, location, ValueRange(results).getTypes(),
        mapping.lookupOrDefault(branch.getCondition()), /*addThenBlock=*/true,
        /*addElseBlock=*/branch.elseBlock() != nullptr);
    mapping.map(results, clone.getResults());
    return clone;
  }
  Operation *clone = builder.cloneWithoutRegions(*op, mapping);
  for (auto [from, to] : llvm::zip(op->getRegions(), clone->getRegions())) {
    Block &block = to.emplaceBlock();
    for (BlockArgument argument : from.getArguments())
      mapping.map(argument, block.addArgument(argument.getType(), location));
  }
  return clone;
}

void Slice::cloneBlock(OpBuilder &builder, Block &block,
                       IRMapping &mapping) const {
  for (Operation &op : block) {
    if (isa<scf::YieldOp>(op) && &block != &source)
      scf::YieldOp::create(
          builder, op.getLoc(),
          lookUp(mapping, filter(op.getParentOp(), op.getOperands())));
    if (!ops.contains(&op))
      continue;
    Operation *clone = cloneShell(builder, &op, mapping);
    for (auto [from, to] : llvm::zip(op.getRegions(), clone->getRegions())) {
      if (from.empty())
        continue;
      OpBuilder inner = OpBuilder::atBlockEnd(&to.front());
      cloneBlock(inner, from.front(), mapping);
    }
  }
}

void mlir::fp8gemm::cloneSlice(OpBuilder &builder, Block &source,
                               IRMapping mapping,
                               function_ref<bool(Operation *)> isRoot) {
  Slice(source, isRoot).cloneBlock(builder, source, mapping);
}
