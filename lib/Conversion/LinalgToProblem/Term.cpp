// A scalar in the program, seen through the tensors between its ops.

#include "Term.h"

#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {

Term::Term(Iteration start, Value scalar) : iteration(std::move(start)) {
  while (true) {
    std::optional<Element> source = iteration.getSource(scalar);
    if (!source) {
      op = scalar.getDefiningOp();
      // FP8 that is quantised again has a wider tensor to be read from.
      if (!isa<arith::ExtFOp>(op) || isFp8(op->getOperand(0).getType()))
        return;
      scalar = std::exchange(op, nullptr)->getOperand(0);
      continue;
    }
    element = *source;
    while (!element.value.getDefiningOp<tensor::ExtractSliceOp>() &&
           (source = lookThroughView(element)))
      element = *source;
    std::optional<Iteration> producer = getIteration(element);
    if (!producer)
      return;
    iteration = *producer;
    scalar = iteration.getYielded();
  }
}

std::optional<double> Term::getConstant() const {
  APFloat value(0.0F);
  if (op || !matchPattern(element.value, m_ConstantFloat(&value)) ||
      APFloat::getSizeInBits(value.getSemantics()) > 64)
    return std::nullopt;
  return value.convertToDouble();
}

std::optional<std::pair<Term, double>> Term::splitConstant() const {
  for (unsigned side : {0, 1})
    if (std::optional<double> constant = (*this)[side].getConstant())
      return std::pair((*this)[1 - side], *constant);
  return std::nullopt;
}

} // namespace mlir::fp8gemm
