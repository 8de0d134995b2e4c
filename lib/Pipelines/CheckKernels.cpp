// No library is linked into a kernel, so it can do only what NVPTX has
// instructions for. On anything else LLVM ends the process.

#include "Checks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

/// Functions of floats, as the math dialect and LLVM's intrinsics name them.
constexpr StringLiteral kFunctions[] = {
    "absf",  "ceil",      "copysign", "exp2",       "fabs",
    "floor", "fma",       "fmuladd",  "is.fpclass", "isfinite",
    "isnan", "maximum",   "maxnum",   "minimum",    "minnum",
    "round", "roundeven", "rsqrt",    "sqrt",       "trunc"};

constexpr StringLiteral kDialects[] = {"arith", "builtin", "cf",    "llvm",
                                       "math",  "memref",  "nvgpu", "nvvm",
                                       "scf",   "ub"};

static bool fitsInRegisters(Type type) {
  if (isa<FloatType>(type))
    return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
  return !type.isInteger() || type.getIntOrFloatBitWidth() <= 64;
}

/// `types` are those of its operands' and results' elements.
static bool hasInstructions(Operation *op, ArrayRef<Type> types) {
  StringRef name = op->getName().getStringRef();
  if (name.consume_front("math.") || name.consume_front("llvm.intr.")) {
    if (name == "exp2")
      return !types.front().isF64();
    if (llvm::any_of(types, llvm::IsaPred<FloatType>))
      return llvm::is_contained(kFunctions, name);
    return name != "ipowi";
  }
  if (auto truncation = dyn_cast<arith::TruncFOp>(op))
    return !truncation.getRoundingmode();
  // NVPTX's remainder is wrong when the quotient is large.
  if (name == "arith.remf" || name == "llvm.frem")
    return false;
  return llvm::is_contained(kDialects, op->getName().getDialectNamespace()) &&
         !isa<cf::AssertOp, arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
}

static WalkResult check(Operation *op) {
  if (isa<gpu::GPUModuleOp>(op))
    return success();
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type &type : types) {
    if (auto vector = dyn_cast<VectorType>(type))
      type = vector.getElementType();
    if (!fitsInRegisters(type))
      return op->emitOpError("is not supported in a kernel on values of type ")
             << type;
  }
  if (!hasInstructions(op, types))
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
