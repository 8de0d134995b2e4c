// No library is linked into a kernel, so it can do only what NVPTX has
// instructions for. On anything else LLVM ends the process.

#include "fp8gemm/Pipelines/Passes.h"
#include "fp8gemm/Support/KernelMath.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CHECKKERNELS
#include "fp8gemm/Pipelines/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;

constexpr StringLiteral kDialects[] = {"arith", "builtin", "cf",    "llvm",
                                       "math",  "memref",  "nvgpu", "nvvm",
                                       "scf",   "ub",      "vector"};

static WalkResult check(Operation *op) {
  if (isa<gpu::GPUModuleOp>(op))
    return success();
  if (Type type = fp8gemm::findUnsupportedType(op))
    return op->emitOpError("is not supported in a kernel on values of type ")
           << type;
  if (!llvm::is_contained(kDialects, op->getName().getDialectNamespace()) ||
      isa<cf::AssertOp>(op) || !fp8gemm::hasInstructions(op))
    return op->emitOpError("is not supported in a kernel");
  return success();
}

namespace {
struct CheckKernels : fp8gemm::impl::CheckKernelsBase<CheckKernels> {
  void runOnOperation() override {
    if (getOperation().walk(check).wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
