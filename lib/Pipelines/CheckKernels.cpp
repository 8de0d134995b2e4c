// No library is linked into a kernel, so it can do only what NVPTX has
// instructions for. On anything else LLVM ends the process.

#include "Checks.h"
#include "fp8gemm/Support/KernelMath.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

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
struct CheckKernels
    : PassWrapper<CheckKernels, OperationPass<gpu::GPUModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckKernels)

  StringRef getArgument() const override { return "fp8gemm-check-kernels"; }
  StringRef getDescription() const override {
    return "Refuses ops and types that a kernel has no instructions for";
  }
  void runOnOperation() override {
    if (getOperation().walk(check).wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace

std::unique_ptr<Pass> mlir::fp8gemm::createCheckKernels() {
  return std::make_unique<CheckKernels>();
}
