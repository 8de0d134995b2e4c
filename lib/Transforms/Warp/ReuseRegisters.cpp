// Chains the products of a consumer, so that each is formed in the registers of
// the one before it.

#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Support/LoopNests.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_REUSEREGISTERS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// The wait of a product that has no registers yet, if it follows at once.
/// Products that are in flight together need registers of their own.
static MmaWaitOp getWaitOfLoneProduct(Operation *op) {
  auto start = dyn_cast<MmaStartOpInterface>(op);
  if (!start || start.getRegisters() || start->use_empty())
    return {};
  auto wait = cast<MmaWaitOp>(*start->user_begin());
  return wait == start->getNextNode() ? wait : MmaWaitOp();
}

static LogicalResult reuseRegisters(RoleOp role) {
  SetVector<Type> types;
  role.walk([&](Operation *op) {
    if (MmaWaitOp wait = getWaitOfLoneProduct(op))
      types.insert(wait.getType());
  });

  for (Type type : types) {
    Emitter emitter(role);
    emitter.setInsertionPointToStart(role.getBody());
    State undefined{ub::PoisonOp::create(emitter, type)};
    auto needsRegisters = [&](Operation *op) {
      MmaWaitOp wait = getWaitOfLoneProduct(op);
      return wait && wait.getType() == type;
    };
    auto reuse = [](Operation *op, State &previous) {
      Value product = getWaitOfLoneProduct(op);
      cast<MmaStartOpInterface>(op).getRegistersMutable().assign(
          previous.front());
      previous = {product};
    };
    if (failed(threadState(*role.getBody(), undefined, needsRegisters, reuse)))
      return failure();
  }
  return success();
}

namespace {
struct ReuseRegisters : fp8gemm::impl::ReuseRegistersBase<ReuseRegisters> {
  LogicalResult runStep() override { return lowerEach<RoleOp>(reuseRegisters); }
};
} // namespace
