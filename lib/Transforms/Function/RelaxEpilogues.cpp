// Lets epilogues use the GPU's approximate instructions, and spares one whose
// result is FP8 the precision that it would then lose.

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_RELAXEPILOGUES
#include "fp8gemm/Transforms/FunctionPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// BF16 has FP32's range, so nothing but rounding changes.
static void computeInF32(Block &epilogue) {
  if (!epilogue.getOps<arith::BitcastOp>().empty())
    return;
  OpBuilder builder(epilogue.getParentOp());
  Type f32 = builder.getF32Type();
  auto extend = [&](Value value) {
    if (!value.getType().isBF16())
      return;
    builder.setInsertionPointAfterValue(value);
    auto wide = arith::ExtFOp::create(builder, value.getLoc(), f32, value);
    value.replaceAllUsesExcept(wide, wide);
  };
  auto ops = llvm::to_vector(llvm::make_pointer_range(epilogue));
  llvm::for_each(epilogue.getArguments(), extend);
  for (Operation *op : ops) {
    for (Value result : op->getResults()) {
      if (isa<arith::ConstantOp>(op))
        extend(result);
      else if (result.getType().isBF16())
        result.setType(f32);
    }
    if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
        op->getOperandTypes() == op->getResultTypes()) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  }
}

/// x / (1 + exp(y)) = x (1 - tanh(y / 2)) / 2, which takes the special function
/// unit once. Its error is small beside x, but not beside a result near zero.
static void replaceSigmoid(arith::DivFOp quotient) {
  auto sum = quotient.getRhs().getDefiningOp<arith::AddFOp>();
  auto power = sum ? sum.getLhs().getDefiningOp<math::ExpOp>() : nullptr;
  if (!power || !quotient.getType().isF32() ||
      !matchPattern(sum.getRhs(), m_OneFloat()))
    return;
  ImplicitLocOpBuilder builder(quotient.getLoc(), quotient);
  Value half = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0.5));
  Value minusHalf =
      arith::ConstantOp::create(builder, builder.getF32FloatAttr(-0.5));
  Value tanh = math::TanhOp::create(
      builder, arith::MulFOp::create(builder, power.getOperand(), half));
  Value sigmoid = math::FmaOp::create(builder, tanh, minusHalf, half);
  quotient.replaceAllUsesWith(
      builder.createOrFold<arith::MulFOp>(sigmoid, quotient.getLhs()));
  for (Operation *op :
       {quotient.getOperation(), sum.getOperation(), power.getOperation()})
    if (op->use_empty())
      op->erase();
}

static void relax(MatmulOpInterface matmul) {
  if (getElementTypeOrSelf(matmul.getD()).isF32())
    return;
  if (matmul.getDScales() && !matmul.getEpilogue().empty()) {
    computeInF32(matmul.getEpilogue().front());
    matmul.getEpilogue().walk(replaceSigmoid);
  }
  matmul.getEpilogue().walk([](arith::ArithFastMathInterface op) {
    if (isa<arith::DivFOp, math::ErfOp, math::ExpOp, math::TanhOp>(*op))
      op->setAttr(op.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(
                      op.getContext(), op.getFastMathFlagsAttr().getValue() |
                                           arith::FastMathFlags::afn));
  });
}

namespace {
struct RelaxEpilogues : fp8gemm::impl::RelaxEpiloguesBase<RelaxEpilogues> {
  using Base::Base;

  void runOnOperation() override {
    if (ignoreRounding)
      getOperation().walk(relax);
  }
};
} // namespace
