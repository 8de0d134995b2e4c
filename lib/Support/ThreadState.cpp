// Passes values from op to op in the order of execution, in SSA form.

#include "fp8gemm/Support/LoopNests.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct Threader {
  LogicalResult thread(Block &block, State &state) const;
  LogicalResult thread(scf::ForOp loop, State &state) const;
  LogicalResult thread(scf::WhileOp loop, State &state) const;
  LogicalResult thread(scf::IfOp branch, State &state) const;

  function_ref<bool(Operation *)> usesState;
  function_ref<void(Operation *, State &)> update;
};
} // namespace

LogicalResult Threader::thread(scf::ForOp loop, State &state) const {
  IRRewriter rewriter(loop);
  auto wider = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
      rewriter, state, /*replaceInitOperandUsesInLoop=*/false));
  size_t count = state.size();
  State inner(ValueRange(wider.getRegionIterArgs().take_back(count)));
  if (failed(thread(*wider.getBody(), inner)))
    return failure();
  Operation *yield = wider.getBody()->getTerminator();
  yield->setOperands(yield->getNumOperands() - count, count, inner);
  state = ValueRange(wider.getResults().take_back(count));
  return success();
}

LogicalResult Threader::thread(scf::WhileOp loop, State &state) const {
  IRRewriter rewriter(loop);
  SmallVector<Type> types(loop.getResultTypes());
  llvm::append_range(types, ValueRange(state).getTypes());
  auto wider =
      scf::WhileOp::create(rewriter, loop.getLoc(), types,
                           llvm::to_vector(llvm::concat<Value>(
                               SmallVector<Value>(loop.getInits()), state)));
  for (auto [from, to] : llvm::zip(loop->getRegions(), wider->getRegions()))
    to.takeBody(from);
  rewriter.replaceOp(loop, wider.getResults().drop_back(state.size()));

  for (Region &region : wider->getRegions()) {
    State inner;
    for (Value value : state)
      inner.push_back(region.addArgument(value.getType(), wider.getLoc()));
    if (failed(thread(region.front(), inner)))
      return failure();
    Operation *terminator = region.front().getTerminator();
    terminator->insertOperands(terminator->getNumOperands(), inner);
  }
  state = ValueRange(wider.getResults().take_back(state.size()));
  return success();
}

LogicalResult Threader::thread(scf::IfOp branch, State &state) const {
  IRRewriter rewriter(branch);
  SmallVector<Type> types(branch.getResultTypes());
  llvm::append_range(types, ValueRange(state).getTypes());
  auto wider =
      scf::IfOp::create(rewriter, branch.getLoc(), types, branch.getCondition(),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [from, to] : llvm::zip(branch->getRegions(), wider->getRegions())) {
    to.takeBody(from);
    scf::IfOp::ensureTerminator(to, rewriter, branch.getLoc());
  }
  rewriter.replaceOp(branch, wider.getResults().drop_back(state.size()));

  for (Region &region : wider->getRegions()) {
    State inner = state;
    if (failed(thread(region.front(), inner)))
      return failure();
    Operation *yield = region.front().getTerminator();
    yield->insertOperands(yield->getNumOperands(), inner);
  }
  state = ValueRange(wider.getResults().take_back(state.size()));
  return success();
}

LogicalResult Threader::thread(Block &block, State &state) const {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    WalkResult search = op.walk([&](Operation *nested) {
      return usesState(nested) ? WalkResult::interrupt()
                               : WalkResult::advance();
    });
    if (!search.wasInterrupted())
      continue;

    LogicalResult result = success();
    if (usesState(&op))
      update(&op, state);
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      result = thread(loop, state);
    else if (auto open = dyn_cast<scf::WhileOp>(op))
      result = thread(open, state);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      result = thread(branch, state);
    else
      result = op.emitOpError("cannot carry values; lower it to scf first");
    if (failed(result))
      return failure();
  }
  return success();
}

FailureOr<State>
mlir::fp8gemm::threadState(Block &block, State state,
                           function_ref<bool(Operation *)> usesState,
                           function_ref<void(Operation *, State &)> update) {
  if (failed(Threader{usesState, update}.thread(block, state)))
    return failure();
  return state;
}
