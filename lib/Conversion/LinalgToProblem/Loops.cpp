// Index arithmetic that knows the ranges of the loops. Upstream's
// `simplifyAffineExpr` does not, so it keeps `(256 * m + k) floordiv 512`.

#include "Loops.h"

#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Multiples of loops, symbols and quotients, and a constant.
struct Sum {
  llvm::SmallMapVector<AffineExpr, int64_t, 4> terms;
  int64_t constant = 0;
};

class Simplifier {
public:
  Simplifier(const Loops &loops, MLIRContext *context)
      : loops(loops), context(context) {}

  AffineExpr simplify(AffineExpr index) {
    AffineExpr simple = build(flatten(index));
    return overflowed ? index : simple;
  }

private:
  Sum flatten(AffineExpr index);
  Sum divide(const Sum &sum, int64_t divisor);
  Sum divideRemainder(const Sum &sum, int64_t divisor);
  std::optional<int64_t> getLargest(AffineExpr term) const;
  AffineExpr build(const Sum &sum) const;

  int64_t multiplyAdd(int64_t left, int64_t right, int64_t addend) {
    int64_t result = 0;
    overflowed |= llvm::MulOverflow(left, right, result) ||
                  llvm::AddOverflow(result, addend, result) ||
                  result == std::numeric_limits<int64_t>::min();
    return overflowed ? 1 : result;
  }
  Sum add(Sum sum, const Sum &other, int64_t factor = 1) {
    for (auto [term, multiple] : other.terms)
      sum.terms[term] = multiplyAdd(multiple, factor, sum.terms.lookup(term));
    sum.terms.remove_if([](auto &entry) { return entry.second == 0; });
    sum.constant = multiplyAdd(other.constant, factor, sum.constant);
    return sum;
  }

  const Loops &loops;
  MLIRContext *context;
  bool overflowed = false;
};
} // namespace

static Sum getOne(AffineExpr term) {
  Sum sum;
  sum.terms[term] = 1;
  return sum;
}

/// The loop and the divisor of `loop floordiv divisor`, or of a bare loop.
static std::pair<AffineDimExpr, int64_t> asQuotient(AffineExpr term) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(term);
  if (!binary)
    return {dyn_cast<AffineDimExpr>(term), 1};
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (term.getKind() != AffineExprKind::FloorDiv || !divisor ||
      divisor.getValue() <= 0)
    return {AffineDimExpr(nullptr), 0};
  return {dyn_cast<AffineDimExpr>(binary.getLHS()), divisor.getValue()};
}

/// A term that has a largest value starts from 0.
std::optional<int64_t> Simplifier::getLargest(AffineExpr term) const {
  auto [loop, divisor] = asQuotient(term);
  if (!loop || loop.getPosition() >= loops.sizes.size() ||
      loops.sizes[loop.getPosition()] <= 0)
    return std::nullopt;
  return (loops.sizes[loop.getPosition()] - 1) / divisor;
}

AffineExpr Simplifier::build(const Sum &sum) const {
  AffineExpr index = getAffineConstantExpr(0, context);
  for (auto [term, multiple] : sum.terms)
    index = index + term * multiple;
  return index + sum.constant;
}

/// No term of `sum` is a multiple of `divisor`.
Sum Simplifier::divideRemainder(const Sum &sum, int64_t divisor) {
  int64_t least = sum.constant, most = sum.constant;
  bool isBounded = true;
  for (auto [term, multiple] : sum.terms) {
    std::optional<int64_t> largest = getLargest(term);
    isBounded &= largest.has_value();
    int64_t &bound = multiple < 0 ? least : most;
    bound = multiplyAdd(multiple, largest.value_or(0), bound);
  }
  if (isBounded && least >= 0 && most < divisor)
    return {};

  if (sum.terms.size() == 1 && sum.terms.front().second == 1 &&
      sum.constant == 0)
    if (auto [loop, inner] = asQuotient(sum.terms.front().first); loop)
      return getOne(loop.floorDiv(multiplyAdd(inner, divisor, 0)));

  // Dividing by a factor first may leave the low digits behind.
  int64_t step = 1;
  for (auto [term, multiple] : sum.terms)
    step = std::max(step, std::gcd(multiple, divisor));
  if (step > 1) {
    Sum part = divide(sum, step);
    if (llvm::all_of(part.terms,
                     [](auto &entry) { return asQuotient(entry.first).first; }))
      return divide(part, divisor / step);
  }
  return getOne(build(sum).floorDiv(divisor));
}

Sum Simplifier::divide(const Sum &sum, int64_t divisor) {
  if (overflowed)
    return {};
  Sum whole, remainder;
  for (auto [term, multiple] : sum.terms) {
    if (multiple % divisor == 0)
      whole.terms[term] = multiple / divisor;
    else
      remainder.terms[term] = multiple;
  }
  whole.constant = llvm::divideFloorSigned(sum.constant, divisor);
  remainder.constant = llvm::mod(sum.constant, divisor);
  return add(whole, divideRemainder(remainder, divisor));
}

Sum Simplifier::flatten(AffineExpr index) {
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return {{}, constant.getValue()};
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return getLargest(index) == 0 ? Sum() : getOne(index);
  Sum left = flatten(binary.getLHS()), right = flatten(binary.getRHS());
  AffineExprKind kind = index.getKind();
  if (kind == AffineExprKind::Add)
    return add(left, right);
  if (kind == AffineExprKind::Mul && right.terms.empty())
    return add({}, left, right.constant);
  if (!right.terms.empty() || right.constant <= 0)
    return getOne(index);
  if (kind == AffineExprKind::CeilDiv)
    left = add(left, {{}, right.constant - 1});
  Sum quotient = divide(left, right.constant);
  return kind == AffineExprKind::Mod ? add(left, quotient, -right.constant)
                                     : quotient;
}

AffineExpr Loops::simplify(AffineExpr index) const {
  return Simplifier(*this, index.getContext()).simplify(index);
}

std::optional<int64_t> Loops::getOffset(AffineExpr index,
                                        AffineExpr base) const {
  if (auto constant = dyn_cast<AffineConstantExpr>(simplify(index - base)))
    return constant.getValue();
  return std::nullopt;
}

AffineExpr mlir::fp8gemm::getBlock(AffineExpr index, int64_t size) {
  return ShapedType::isDynamic(size) ? index * 0 : index.floorDiv(size);
}
