// Evaluates the expressions of a launch plan, with checked arithmetic.

#include "fp8gemm/Runtime/Expression.h"

#include "fp8gemm/Runtime/Messages.h"

#include <algorithm>
#include <limits>

namespace fp8gemm::runtime {

using Op = Expression::Op;

[[noreturn]] static void reportOverflow() {
  fail(FP8GEMM_ERROR_ARGUMENT,
       "the arguments' sizes or strides overflow the launch plan's 64-bit "
       "arithmetic; split the problem");
}

static int64_t divide(Op op, int64_t x, int64_t y) {
  if (y == 0)
    refuseArtifact("the launch plan divides by zero for these arguments");
  if (x == std::numeric_limits<int64_t>::min() && y == -1)
    reportOverflow();
  if (op == Op::Rem)
    return x % y;
  // Truncation has already rounded a negative quotient up.
  bool roundsUp = op == Op::CeilDiv && x % y != 0 && (x < 0) == (y < 0);
  return x / y + roundsUp;
}

static int64_t applyBinary(Op op, int64_t x, int64_t y) {
  int64_t result = 0;
  bool overflows = false;
  switch (op) {
  case Op::Add:
    overflows = __builtin_add_overflow(x, y, &result);
    break;
  case Op::Sub:
    overflows = __builtin_sub_overflow(x, y, &result);
    break;
  case Op::Mul:
    overflows = __builtin_mul_overflow(x, y, &result);
    break;
  case Op::Min:
    return std::min(x, y);
  case Op::Max:
    return std::max(x, y);
  case Op::And:
    return x & y;
  case Op::Or:
    return x | y;
  case Op::Xor:
    return x ^ y;
  case Op::Eq:
    return x == y;
  case Op::Ne:
    return x != y;
  case Op::Lt:
    return x < y;
  case Op::Le:
    return x <= y;
  case Op::Gt:
    return x > y;
  case Op::Ge:
    return x >= y;
  default:
    return divide(op, x, y);
  }
  if (overflows)
    reportOverflow();
  return result;
}

int64_t Expression::evaluate(const Bindings &bindings) const {
  switch (op) {
  case Op::Constant:
    return constant;
  case Op::Size:
    return bindings.arguments[argument].sizes[dimension];
  case Op::Stride:
    return bindings.arguments[argument].strides[dimension];
  case Op::Sms:
    return bindings.smCount;
  case Op::Select:
    // Only the chosen side is evaluated, so a select can guard a division.
    return operands[operands[0].evaluate(bindings) ? 1 : 2].evaluate(bindings);
  default:
    return applyBinary(op, operands[0].evaluate(bindings),
                       operands[1].evaluate(bindings));
  }
}

} // namespace fp8gemm::runtime
