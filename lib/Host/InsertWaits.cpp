// Makes the host wait for queued kernels before it touches memory itself.

#include "Outline.h"
#include "RuntimeCalls.h"
#include "fp8gemm/Host/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_INSERTWAITS
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Such a callee gets waits of its own.
static bool callsIntoModule(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && !SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                      call, call.getCalleeAttr())
                      .isExternal();
}

static bool mayLaunch(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return runsOnDevice(op) || isa<CallOpInterface>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The queue orders allocations itself, and an assertion reads no buffer.
static bool mayTouchMemory(Operation *op) {
  return !isa<memref::AllocOp, memref::DeallocOp, cf::AssertOp>(op) &&
         !isMemoryEffectFree(op);
}

/// A linalg op also has effects of its own: it reads and writes its operands.
static bool onlyRunsRegions(Operation *op) {
  auto own = dyn_cast<MemoryEffectOpInterface>(op);
  return op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
         (!own || own.hasNoEffect());
}

static void insertWaits(Block &block) {
  bool mayBeBusy = true;
  for (Operation &op : block) {
    bool launches = mayLaunch(&op);
    if (mayBeBusy && !runsOnDevice(&op) && !callsIntoModule(&op) &&
        !(launches && onlyRunsRegions(&op)) && mayTouchMemory(&op)) {
      Emitter host(&op);
      callRuntime(host, "fp8gemmHostWait");
      mayBeBusy = false;
    }
    if (!launches)
      continue;
    mayBeBusy = true;
    if (runsOnDevice(&op))
      continue;
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        insertWaits(inner);
  }
}

namespace {
struct InsertWaits : fp8gemm::impl::InsertWaitsBase<InsertWaits> {
  void runOnOperation() override {
    if (getDeviceOps(getOperation()).empty())
      return;
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      for (Block &block : function.getFunctionBody())
        insertWaits(block);
  }
};
} // namespace
