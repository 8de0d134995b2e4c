// Reads the integer arithmetic by which a body computes an index, through
// tensors of indices too.

#include "Indices.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Nothing that it reads is negative, so every kind of division is alike. Only
/// an `affine.apply` might be, so it is read only as the last step.
class IndexReader {
public:
  AffineExpr read(const Term &term);
  AffineExpr readApply(const Term &term);

private:
  AffineExpr readFloorOfQuotient(const Term &term);

  /// An index's formula is short.
  int stepsLeft = 64;
};
} // namespace

static std::optional<int64_t> getConstant(const Term &term) {
  APInt value;
  if (term.op || !matchPattern(term.element.value, m_ConstantInt(&value)))
    return std::nullopt;
  return value.trySExtValue();
}

/// PyTorch's `//` goes through f64, which is exact for any index.
AffineExpr IndexReader::readFloorOfQuotient(const Term &term) {
  if (!term.is<math::FloorOp>() || !term.op->getResult(0).getType().isF64())
    return {};
  Term quotient = term[0];
  if (!quotient.is<arith::DivFOp>() || !quotient[0].is<arith::SIToFPOp>() ||
      !quotient.op->getResult(0).getType().isF64() ||
      !quotient[0].op->getResult(0).getType().isF64())
    return {};
  double divisor = quotient[1].getConstant().value_or(0);
  AffineExpr index = read(quotient[0][0]);
  if (!index || !(divisor >= 1 && divisor <= kMaxSize) ||
      divisor != std::floor(divisor))
    return {};
  return index.floorDiv(static_cast<int64_t>(divisor));
}

AffineExpr IndexReader::read(const Term &term) {
  if (std::optional<int64_t> constant = getConstant(term))
    return *constant < 0 ? AffineExpr()
                         : getAffineConstantExpr(
                               *constant, term.element.value.getContext());
  if (!term.op || --stepsLeft < 0)
    return {};
  // Sizes fit 32 bits, but sums and products of them may not.
  Type type = term.op->getResult(0).getType();
  bool isWide = type.isIndex() || type.isInteger(64);
  if (!isWide && !type.isInteger(32))
    return {};
  if (auto loop = dyn_cast<linalg::IndexOp>(term.op))
    return term.iteration.indices[loop.getDim()];
  if (term.is<arith::IndexCastOp>() &&
      (isWide || term[0].is<linalg::IndexOp>()))
    return read(term[0]);
  if (term.is<arith::FPToSIOp>() && isWide)
    return readFloorOfQuotient(term[0]);
  // Python counts a negative index from the end.
  if (term.is<arith::SelectOp>()) {
    Term test = term[0];
    bool isNever = test.is<arith::CmpIOp>() &&
                   cast<arith::CmpIOp>(test.op).getPredicate() ==
                       arith::CmpIPredicate::slt &&
                   getConstant(test[1]) == 0 && read(test[0]);
    return isNever ? read(term[2]) : AffineExpr();
  }

  bool divides = term.is<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>();
  bool wraps = term.is<arith::RemUIOp, arith::RemSIOp>();
  if (!divides && !wraps &&
      !(isWide && term.is<arith::AddIOp, arith::MulIOp>()))
    return {};
  AffineExpr left = read(term[0]), right = read(term[1]);
  if (!left || !right)
    return {};
  if (term.is<arith::AddIOp>())
    return left + right;
  if (!isa<AffineConstantExpr>(right) || right == 0)
    return {};
  if (divides)
    return left.floorDiv(right);
  return wraps ? left % right : left * right;
}

AffineExpr IndexReader::readApply(const Term &term) {
  SmallVector<AffineExpr> operands;
  for (unsigned operand : llvm::seq(term.op->getNumOperands()))
    if (!operands.emplace_back(read(term[operand])))
      return {};
  AffineMap map = cast<affine::AffineApplyOp>(term.op).getAffineMap();
  return map.getResult(0).replaceDimsAndSymbols(
      ArrayRef(operands).take_front(map.getNumDims()),
      ArrayRef(operands).drop_front(map.getNumDims()));
}

AffineExpr mlir::fp8gemm::readIndex(const Term &term) {
  IndexReader reader;
  return term.is<affine::AffineApplyOp>() ? reader.readApply(term)
                                          : reader.read(term);
}
