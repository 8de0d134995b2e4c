// A scalar in the program, seen through the tensors between its ops.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_TERM_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_TERM_H

#include "Elements.h"

namespace mlir::fp8gemm {

/// A scalar, traced back through copies and extensions: to the op in some body
/// that computes it, or else to an element.
struct Term {
  Term(Iteration start, Value scalar);

  template <typename... OpTs>
  bool is() const {
    return op && isa<OpTs...>(op);
  }
  Term operator[](unsigned operand) const {
    return {iteration, op->getOperand(operand)};
  }
  std::optional<double> getConstant() const;
  /// Splits a commutative op into the rest and a constant.
  std::optional<std::pair<Term, double>> splitConstant() const;

  Iteration iteration;
  Operation *op = nullptr;
  /// The last tensor on the way. Unset if the scalar never left its body.
  Element element;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_TERM_H
