// What a kernel can compute.

#include "fp8gemm/Support/KernelMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {

/// Functions of floats, as the math dialect and LLVM's intrinsics name them.
constexpr StringLiteral kFunctions[] = {
    "absf",     "ceil",      "copysign",
    "exp2",     "fabs",      "floor",
    "fma",      "fmuladd",   "is.fpclass",
    "isfinite", "isnan",     "maximum",
    "maxnum",   "minimum",   "minnum",
    "round",    "roundeven", "rsqrt",
    "sqrt",     "trunc",     "vector.reduce.fmax"};

/// Upstream has more, but its sine and cosine are poor for large arguments.
constexpr StringLiteral kPolynomials[] = {
    "math.erf",   "math.erfc", "math.expm1", "math.log",
    "math.log1p", "math.log2", "math.tanh"};

static SmallVector<Type> listElementTypes(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type &type : types)
    if (auto vector = dyn_cast<VectorType>(type))
      type = vector.getElementType();
  return types;
}

Type findUnsupportedType(Operation *op) {
  for (Type type : listElementTypes(op)) {
    bool fits =
        isa<FloatType>(type)
            ? isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type)
            : !type.isInteger() || type.getIntOrFloatBitWidth() <= 64;
    if (!fits)
      return type;
  }
  return {};
}

bool hasInstructions(Operation *op) {
  SmallVector<Type> types = listElementTypes(op);
  if (auto tanh = dyn_cast<math::TanhOp>(op))
    return types.front().isF32() &&
           bitEnumContainsAll(tanh.getFastmath(), arith::FastMathFlags::afn);
  if (auto tanh = dyn_cast<LLVM::TanhOp>(op))
    return types.front().isF32() &&
           bitEnumContainsAll(tanh.getFastmathFlags(),
                              LLVM::FastmathFlags::afn);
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
  return name != "arith.remf" && name != "llvm.frem" &&
         !isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
}

bool hasPolynomial(StringRef name) {
  return llvm::is_contained(kPolynomials, name);
}

/// torch-mlir spells `exp2`, a norm's squares and its root as powers.
static bool isSimplePower(math::PowFOp op) {
  APFloat constant(0.0);
  if (matchPattern(op.getLhs(), m_ConstantFloat(&constant)) &&
      constant.isExactlyValue(2))
    return true;
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&constant)))
    return false;
  double power = constant.convertToDouble();
  return std::abs(power) == 0.5 ||
         (constant.isInteger() && power >= 0 && power <= INT32_MAX);
}

bool isExpanded(Operation *op) {
  if (!isa_and_nonnull<math::MathDialect>(op->getDialect()) ||
      hasInstructions(op) || listElementTypes(op).front().isF64())
    return false;
  // Upstream's expansion of a negative power of zero has the wrong sign.
  if (APInt power; isa<math::FPowIOp>(op))
    return matchPattern(op->getOperand(1), m_ConstantInt(&power)) &&
           power.isNonNegative();
  if (auto power = dyn_cast<math::PowFOp>(op))
    return isSimplePower(power);
  return isa<math::ClampFOp, math::ExpOp>(op) ||
         hasPolynomial(op->getName().getStringRef());
}

bool canComputeInEpilogue(Operation *op) {
  return op->getNumResults() == 1 && !findUnsupportedType(op) &&
         (isa<arith::ConstantOp>(op) ||
          OpTrait::hasElementwiseMappableTraits(op)) &&
         (hasInstructions(op) || isExpanded(op));
}

} // namespace mlir::fp8gemm
