// Patterns for the scalar ops in linalg's bodies.

#include "Elements.h"
#include "Normalize.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// A tensor of one constant becomes that scalar.
static LogicalResult inlineSplat(linalg::GenericOp op,
                                 PatternRewriter &rewriter) {
  for (OpOperand *operand : op.getDpsInputOperands()) {
    TypedAttr splat = getSplat(operand->get());
    if (!splat || !op.payloadUsesValueFromOperand(operand))
      continue;
    rewriter.replaceAllUsesWith(
        op.getMatchingBlockArgument(operand),
        arith::ConstantOp::create(rewriter, op.getLoc(), splat));
    return success();
  }
  return rewriter.notifyMatchFailure(op, "reads no splat");
}

/// Upstream folds only a conversion that is exact. Python's numbers are f64.
static LogicalResult roundConstant(arith::TruncFOp op,
                                   PatternRewriter &rewriter) {
  auto type = dyn_cast<FloatType>(op.getType());
  APFloat value(0.0);
  if (!type || type.getWidth() < 16 || op.getRoundingmode() ||
      !matchPattern(op.getIn(), m_ConstantFloat(&value)))
    return rewriter.notifyMatchFailure(op, "rounds no constant to nearest");
  bool losesInfo = false;
  value.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(op,
                                                 FloatAttr::get(type, value));
  return success();
}

/// `x < bound ? bound : x` and its like become a maximum or a minimum.
static LogicalResult selectToBound(arith::SelectOp op,
                                   PatternRewriter &rewriter) {
  auto compare = op.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!compare ||
      !std::is_permutation(compare->operand_begin(), compare->operand_end(),
                           op->getOperands().drop_front().begin()))
    return rewriter.notifyMatchFailure(op, "does not pick what it compares");
  Value x = compare.getLhs(), bound = compare.getRhs();
  if (matchPattern(x, m_Constant()))
    std::swap(x, bound);
  // With a bound of zero, the sign of a zero could change.
  APFloat value(0.0);
  if (!matchPattern(bound, m_ConstantFloat(&value)) || !value.isFiniteNonZero())
    return rewriter.notifyMatchFailure(op, "has no constant bound");

  auto holds = [&](double left, double right) {
    return arith::applyCmpPredicate(compare.getPredicate(), APFloat(left),
                                    APFloat(right));
  };
  if (holds(0, 1) == holds(1, 0))
    return rewriter.notifyMatchFailure(op, "compares for no order");
  bool isMaximum = holds(1, 0) == (op.getTrueValue() == compare.getLhs());
  bool keepsNan = holds(NAN, NAN) == (op.getTrueValue() == x);
  if (isMaximum && keepsNan)
    rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, x, bound);
  else if (isMaximum)
    rewriter.replaceOpWithNewOp<arith::MaxNumFOp>(op, x, bound);
  else if (keepsNan)
    rewriter.replaceOpWithNewOp<arith::MinimumFOp>(op, x, bound);
  else
    rewriter.replaceOpWithNewOp<arith::MinNumFOp>(op, x, bound);
  return success();
}

/// torch-mlir asserts that a reciprocal is not of zero. A kernel cannot stop,
/// and gives the infinity that PyTorch does.
static LogicalResult dropDivisorCheck(cf::AssertOp op,
                                      PatternRewriter &rewriter) {
  auto compare = op.getArg().getDefiningOp<arith::CmpFOp>();
  if (!compare || compare.getPredicate() != arith::CmpFPredicate::ONE ||
      op.getMsg() != "unimplemented: tensor with zero element")
    return rewriter.notifyMatchFailure(op, "is some other check");
  rewriter.eraseOp(op);
  return success();
}

/// JAX compares in one op and selects in the next.
static LogicalResult inlineComparison(linalg::GenericOp op,
                                      PatternRewriter &rewriter) {
  for (OpOperand *operand : op.getDpsInputOperands()) {
    auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
    if (!isPointwise(op) || !isPointwise(producer) ||
        !Iteration{producer, {}}.getYielded().getDefiningOp<arith::CmpFOp>() ||
        !producer->hasOneUse() || !linalg::areElementwiseOpsFusable(operand))
      continue;
    auto fused = linalg::fuseElementwiseOps(rewriter, operand);
    if (failed(fused))
      continue;
    rewriter.replaceOp(op, fused->replacements.lookup(op.getResult(0)));
    return success();
  }
  return rewriter.notifyMatchFailure(op, "reads no comparison");
}

void mlir::fp8gemm::populateBodyPatterns(RewritePatternSet &patterns) {
  patterns.add(inlineSplat);
  patterns.add(roundConstant);
  patterns.add(selectToBound);
  patterns.add(dropDivisorCheck);
  patterns.add(inlineComparison);
}
