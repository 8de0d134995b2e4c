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

/// A product's type, and a number that no other has while it is in flight.
using Bank = std::pair<Type, int64_t>;

/// Only for a product that has no registers yet, and is waited for in its own
/// block, with no region between. Any other could outlive its turn.
static bool needsBank(Operation *op) {
  auto start = dyn_cast<MmaStartOpInterface>(op);
  if (!start || start.getRegisters() || op->use_empty())
    return false;
  Operation *wait = *op->user_begin();
  while (op && op != wait && op->getNumRegions() == 0)
    op = op->getNextNode();
  return op == wait;
}

/// Gives each product the first bank that is free when it starts.
static llvm::MapVector<Bank, DenseSet<Operation *>> assignBanks(RoleOp role) {
  llvm::MapVector<Bank, DenseSet<Operation *>> banks;
  SmallVector<Operation *> inFlight;
  role.walk([&](Operation *op) {
    if (auto wait = dyn_cast<MmaWaitOp>(op))
      llvm::replace(inFlight, wait.getPending().getDefiningOp(),
                    static_cast<Operation *>(nullptr));
    if (!needsBank(op))
      return;
    int64_t number = llvm::find(inFlight, nullptr) - inFlight.begin();
    inFlight.resize(std::max<size_t>(inFlight.size(), number + 1));
    inFlight[number] = op;
    banks[{op->user_begin()->getResult(0).getType(), number}].insert(op);
  });
  return banks;
}

static LogicalResult reuseRegisters(RoleOp role) {
  for (const auto &products : assignBanks(role)) {
    Type type = products.first.first;
    Emitter emitter(role);
    emitter.setInsertionPointToStart(role.getBody());
    State undefined{ub::PoisonOp::create(emitter, type)};
    auto needsRegisters = [&](Operation *op) {
      return products.second.contains(op);
    };
    auto reuse = [](Operation *op, State &previous) {
      cast<MmaStartOpInterface>(op).getRegistersMutable().assign(
          previous.front());
      previous = {op->user_begin()->getResult(0)};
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
