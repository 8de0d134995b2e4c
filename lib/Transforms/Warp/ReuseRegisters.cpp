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

/// A product's type, and its position among those that start together.
using Bank = std::pair<Type, int64_t>;

/// Only for a product that has no registers yet, and is waited for before
/// anything but other starts and waits. Any other could outlive its turn.
static std::optional<Bank> findBank(Operation *op) {
  auto start = dyn_cast<MmaStartOpInterface>(op);
  if (!start || start.getRegisters() || op->use_empty())
    return std::nullopt;
  auto wait = cast<MmaWaitOp>(*op->user_begin());
  Operation *next = op;
  while (isa_and_nonnull<MmaStartOpInterface>(next))
    next = next->getNextNode();
  while (isa_and_nonnull<MmaWaitOp>(next) && next != wait)
    next = next->getNextNode();
  if (next != wait)
    return std::nullopt;
  int64_t position = 0;
  while (isa_and_nonnull<MmaStartOpInterface>(op = op->getPrevNode()))
    ++position;
  return Bank(wait.getType(), position);
}

static LogicalResult reuseRegisters(RoleOp role) {
  SetVector<Bank> banks;
  role.walk([&](Operation *op) {
    if (std::optional<Bank> bank = findBank(op))
      banks.insert(*bank);
  });

  for (Bank bank : banks) {
    Emitter emitter(role);
    emitter.setInsertionPointToStart(role.getBody());
    State undefined{ub::PoisonOp::create(emitter, bank.first)};
    auto needsRegisters = [&](Operation *op) { return findBank(op) == bank; };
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
