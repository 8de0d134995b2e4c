// Spells out, in epilogues, linalg ops and kernels, the functions that the GPU
// has no instruction for.

#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Support/KernelMath.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDMATH
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static Value getConstant(ImplicitLocOpBuilder &builder, Value like,
                         float value) {
  return createScalarOrSplatConstant(builder, builder.getLoc(), like.getType(),
                                     APFloat(value));
}

static LogicalResult expandExp(math::ExpOp op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value x = op.getOperand();
  Value exponent = arith::MulFOp::create(
      builder, x, getConstant(builder, x, llvm::numbers::log2ef));
  rewriter.replaceOpWithNewOp<math::Exp2Op>(op, exponent, op.getFastmath());
  return success();
}

/// Unlike a root, a power takes -0 for 0, and -inf for inf.
static Value getRadicand(ImplicitLocOpBuilder &builder, Value x) {
  Value isZeroOrInfinite =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, x,
                            arith::AddFOp::create(builder, x, x));
  return arith::SelectOp::create(builder, isZeroOrInfinite,
                                 math::AbsFOp::create(builder, x), x);
}

/// `isExpanded` has seen that it is one of these.
static LogicalResult expandPower(math::PowFOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value x = op.getLhs();
  arith::FastMathFlags flags = op.getFastmath();
  APFloat constant(0.0);
  if (matchPattern(x, m_ConstantFloat(&constant)) &&
      constant.isExactlyValue(2)) {
    rewriter.replaceOpWithNewOp<math::Exp2Op>(op, op.getRhs(), flags);
    return success();
  }
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&constant)))
    return failure();
  double power = constant.convertToDouble();
  if (power == 0.5)
    rewriter.replaceOpWithNewOp<math::SqrtOp>(op, getRadicand(builder, x),
                                              flags);
  else if (power == -0.5)
    rewriter.replaceOpWithNewOp<math::RsqrtOp>(op, getRadicand(builder, x),
                                               flags);
  else
    rewriter.replaceOpWithNewOp<math::FPowIOp>(
        op, x,
        createScalarOrSplatConstant(
            builder, op.getLoc(),
            withElements(op.getType(), builder.getI32Type()),
            static_cast<int64_t>(power)),
        flags);
  return success();
}

/// Each product's rounding would be raised to the rest of the power. Up to a
/// cube they are kept, as PyTorch keeps them.
static LogicalResult widenPower(math::FPowIOp op, PatternRewriter &rewriter) {
  APInt power;
  if (getElementTypeOrSelf(op.getType()).isF32() ||
      !matchPattern(op.getRhs(), m_ConstantInt(&power)) || power.ule(3))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value x = arith::ExtFOp::create(
      builder, withElements(op.getType(), builder.getF32Type()), op.getLhs());
  rewriter.replaceOpWithNewOp<arith::TruncFOp>(
      op, op.getType(),
      math::FPowIOp::create(builder, x, op.getRhs(), op.getFastmath()));
  return success();
}

/// MLIR 22's own expansion swaps the two limits.
static LogicalResult expandClamp(math::ClampFOp op, PatternRewriter &rewriter) {
  Value below = arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(),
                                          op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, below, op.getMin());
  return success();
}

/// Takes a constant factor off `x`, if it has one whose fifth power is safe.
static double takeFactor(Value &x) {
  constexpr double kLargest = 256;
  auto product = x.getDefiningOp<arith::MulFOp>();
  APFloat constant(0.0F);
  if (!product || !matchPattern(product.getRhs(), m_ConstantFloat(&constant)))
    return 1;
  double factor = constant.convertToFloat();
  if (!(factor >= 1 / kLargest && factor <= kLargest))
    return 1;
  x = product.getLhs();
  return factor;
}

/// erf(x) = tanh(x (a + x^2 |b + c x^2|)), with the coefficients of the least
/// worst error, 3.7e-5. The absolute value costs no instruction, and keeps the
/// sign where erf has long been 1. A factor of x goes into the coefficients.
static LogicalResult expandFastErf(math::ErfOp op, PatternRewriter &rewriter) {
  constexpr double kA = 1.12814338, kB = 0.10408119, kC = -0.00178647;
  if (!getElementTypeOrSelf(op.getType()).isF32() ||
      !bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value x = op.getOperand();
  double factor = takeFactor(x);
  auto scaled = [&](double coefficient, int power) {
    return getConstant(
        builder, x, static_cast<float>(coefficient * std::pow(factor, power)));
  };
  Value a = scaled(kA, 1), b = scaled(kB, 3), c = scaled(kC, 5);
  Value square = arith::MulFOp::create(builder, x, x);
  Value inner =
      math::AbsFOp::create(builder, math::FmaOp::create(builder, square, c, b));
  Value outer = math::FmaOp::create(builder, inner, square, a);
  rewriter.replaceOpWithNewOp<math::TanhOp>(
      op, arith::MulFOp::create(builder, x, outer), op.getFastmath());
  return success();
}

/// Returns whether any of `ops` was rewritten. What comes of them is left
/// alone.
static bool expandOnce(ArrayRef<Operation *> ops,
                       const FrozenRewritePatternSet &patterns) {
  bool changed = false;
  GreedyRewriteConfig config;
  config.setStrictness(GreedyRewriteStrictness::ExistingOps);
  for (Operation *op : ops) {
    bool erased = false;
    std::ignore = applyOpPatternsGreedily(op, patterns, config,
                                          /*changed=*/nullptr, &erased);
    changed |= erased;
  }
  return changed;
}

namespace {
struct ExpandMath : fp8gemm::impl::ExpandMathBase<ExpandMath> {
  LogicalResult runStep() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExp)
        .add(expandPower)
        .add(widenPower, /*benefit=*/2)
        .add(expandClamp)
        .add(expandFastErf, /*benefit=*/2);
    populateMathF32ExpansionPatterns(patterns, [](StringRef name) {
      return name == math::ExpOp::getOperationName() || hasPolynomial(name);
    });
    populateMathPolynomialApproximationPatterns(patterns, hasPolynomial);
    math::populateExpansionPatterns(patterns, {"fpowi"});
    FrozenRewritePatternSet frozen(std::move(patterns));

    // In rounds, since what comes of an op may be an instruction that the
    // patterns would expand too.
    SmallVector<Operation *> ops;
    do {
      ops.clear();
      getOperation().walk([&](Operation *op) {
        if (isExpanded(op) &&
            (isa<DestinationStyleOpInterface>(op->getParentOp()) ||
             op->getParentOfType<LaunchOp>()))
          ops.push_back(op);
      });
    } while (expandOnce(ops, frozen));
    return success();
  }
};
} // namespace
