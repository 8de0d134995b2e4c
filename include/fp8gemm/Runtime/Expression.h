// The integer expressions of a launch plan.

#ifndef FP8GEMM_RUNTIME_EXPRESSION_H
#define FP8GEMM_RUNTIME_EXPRESSION_H

#include "fp8gemm-c/Runtime.h"

#include <cstdint>
#include <vector>

namespace fp8gemm::runtime {

/// What an expression can refer to.
struct Bindings {
  const Fp8gemmTensor *arguments = nullptr;
  int64_t smCount = 0;
};

struct Expression {
  enum class Op : uint8_t {
    Constant,
    Size,
    Stride,
    Sms,
    Select,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    CeilDiv,
    Min,
    Max,
    And,
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge
  };

  Op op = Op::Constant;
  int64_t constant = 0;
  /// For `Size` and `Stride`.
  unsigned argument = 0;
  unsigned dimension = 0;
  std::vector<Expression> operands;

  /// Throws on overflow and on division by zero.
  int64_t evaluate(const Bindings &bindings) const;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_EXPRESSION_H
