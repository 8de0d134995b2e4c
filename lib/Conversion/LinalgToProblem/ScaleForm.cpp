// What a quantiser's scalars are, as functions of x and of its block's largest
// magnitude.

#include "ScaleForm.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using MaybeForm = std::optional<ScaleForm>;

/// Equal but for the rounding of a few f32 constants.
static bool isNear(double left, double right) {
  return std::abs(left - right) <= 1e-6 * std::abs(right);
}

bool ScaleForm::is(double factor, int x, int amax) const {
  return logarithm == 0 && xPower == x && amaxPower == amax &&
         isNear(coefficient, factor);
}

bool ScaleForm::agreesWith(const ScaleForm &other) const {
  return isPowerOfTwo == other.isPowerOfTwo && isNear(floor, other.floor);
}

static bool isConstant(const ScaleForm &form) {
  return form.xPower == 0 && form.amaxPower == 0;
}

/// `left * right` if `power` is 1, and `left / right` if it is -1.
static MaybeForm multiplyForms(ScaleForm left, ScaleForm right, int power,
                               double largest) {
  if (power == 1 && isConstant(left))
    std::swap(left, right);
  if (left.logarithm != 0 && isConstant(right)) {
    left.logarithm *= std::pow(right.coefficient, power);
    return std::isnormal(left.logarithm) ? left : MaybeForm();
  }
  if (left.logarithm != 0 || right.logarithm != 0 ||
      (left.amaxPower != 0 && right.amaxPower != 0) ||
      (left.xPower != 0 && right.xPower != 0))
    return std::nullopt;
  if (power == 1 && right.xPower != 0)
    std::swap(left, right);
  // amax / largest, then 1 / scale, then x times that.
  bool isScale = right.is(1 / largest, 0, 1), isX = left.is(1, 1, 0);
  bool isKernelStep =
      power == 1 ? isX && right.is(largest, 0, -1)
                 : (left.is(1, 0, 1) && isConstant(right) &&
                    right.coefficient == largest) ||
                       (isScale && isConstant(left) && left.coefficient == 1) ||
                       (isScale && isX && right.isPowerOfTwo);
  ScaleForm product = left.amaxPower != 0 ? left : right;
  product.coefficient = left.coefficient * std::pow(right.coefficient, power);
  product.xPower = left.xPower + power * right.xPower;
  product.amaxPower = left.amaxPower + power * right.amaxPower;
  product.isExact = isKernelStep && left.isExact && right.isExact;
  return std::isnormal(product.coefficient) ? product : MaybeForm();
}

/// A lower bound on a scale, or an upper one on its reciprocal, is a floor.
static MaybeForm bound(ScaleForm form, double limit, bool isLower,
                       double largest) {
  if (form.is(largest, 1, -1) && limit == (isLower ? -largest : largest))
    return form;
  if (form.logarithm != 0 || form.isPowerOfTwo || form.xPower != 0 ||
      form.amaxPower != (isLower ? 1 : -1) || form.coefficient <= 0 ||
      !(limit >= 0))
    return std::nullopt;
  auto floor = static_cast<float>(
      std::min<double>(std::pow(limit / form.coefficient, form.amaxPower),
                       std::numeric_limits<float>::max()));
  form.isExact &=
      isLower &&
      limit ==
          (form.coefficient == 1 ? floor : floor / static_cast<float>(largest));
  form.floor = std::max<double>(form.floor, floor);
  return form;
}

/// `base` to the power of the form.
static MaybeForm exponentiate(ScaleForm form, double base) {
  double power = form.logarithm * std::log2(base);
  if (!form.isPowerOfTwo || !isNear(std::abs(power), 1))
    return std::nullopt;
  form.logarithm = 0;
  if (power < 0) {
    form.coefficient = 1 / form.coefficient;
    form.amaxPower = -form.amaxPower;
  }
  return form;
}

static MaybeForm applyUnary(Operation *op, ScaleForm form, double largest) {
  bool isPositive =
      form.xPower == 0 && form.coefficient > 0 && form.logarithm == 0;
  if (isa<math::AbsFOp>(op) && isPositive)
    return form;
  form.isExact = false;
  if (auto rounding = dyn_cast<arith::TruncFOp>(op))
    return rounding.getType().getIntOrFloatBitWidth() >= 16 ? form
                                                            : MaybeForm();
  if (isa<arith::NegFOp>(op))
    return multiplyForms(form, {/*coefficient=*/-1}, 1, largest);
  if (isa<math::Log2Op, math::LogOp>(op) && isPositive) {
    double unit = isa<math::LogOp>(op) ? llvm::numbers::ln2 : 1;
    if (isConstant(form))
      form.coefficient = unit * std::log2(form.coefficient);
    else
      form.logarithm = unit;
    return form;
  }
  if (isa<math::Exp2Op, math::ExpOp>(op))
    return exponentiate(form, isa<math::ExpOp>(op) ? llvm::numbers::e : 2);
  if (!isa<math::CeilOp, math::FloorOp>(op) || !isNear(form.logarithm, 1))
    return std::nullopt;
  // A scale is rounded up, or its reciprocal down.
  int power = isa<math::CeilOp>(op) ? 1 : -1;
  form.isPowerOfTwo = true;
  bool isScale = form.amaxPower == power &&
                 isNear(form.coefficient, std::pow(largest, -power));
  return isScale ? form : MaybeForm();
}

MaybeForm ScaleFormReader::read(const Term &term) {
  if (std::optional<double> constant = term.getConstant())
    return ScaleForm{*constant};
  if (MaybeForm leaf = readLeaf(term))
    return leaf;
  if (!term.op || --stepsLeft < 0 || term.op->getNumResults() != 1 ||
      !isa<FloatType>(term.op->getResult(0).getType()))
    return std::nullopt;

  SmallVector<ScaleForm, 3> operands;
  for (unsigned operand : llvm::seq(term.op->getNumOperands())) {
    MaybeForm form = read(term[operand]);
    if (!form)
      return std::nullopt;
    operands.push_back(*form);
  }
  bool isLower = term.is<arith::MaximumFOp, arith::MaxNumFOp>();
  if (isLower || term.is<arith::MinimumFOp, arith::MinNumFOp>()) {
    unsigned limit = isConstant(operands[0]) ? 0 : 1;
    if (!isConstant(operands[limit]))
      return std::nullopt;
    return bound(operands[1 - limit], operands[limit].coefficient, isLower,
                 largest);
  }
  if (term.is<math::ClampFOp>() && isConstant(operands[1]) &&
      isConstant(operands[2])) {
    MaybeForm above =
        bound(operands[0], operands[1].coefficient, true, largest);
    return above ? bound(*above, operands[2].coefficient, false, largest)
                 : above;
  }
  if (term.is<math::PowFOp>() && isConstant(operands[0]))
    return exponentiate(operands[1], operands[0].coefficient);
  if (term.is<arith::MulFOp, arith::DivFOp>()) {
    operands[0].isExact &= term.op->getResult(0).getType().isF32();
    return multiplyForms(operands[0], operands[1],
                         term.is<arith::MulFOp>() ? 1 : -1, largest);
  }
  return operands.size() == 1 ? applyUnary(term.op, operands[0], largest)
                              : std::nullopt;
}
