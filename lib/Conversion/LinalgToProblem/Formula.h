// A product of factors, written out as scalar code of the loops' indices. It
// shows what the product varies along, and can be made into a table.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FORMULA_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FORMULA_H

#include "Factors.h"

namespace mlir::fp8gemm {

class Formula {
public:
  /// The product is computed in `type`.
  Formula(ArrayRef<Factor> factors, Type type, const Loops &loops);

  /// Whether it is the same throughout each block of `size` along a loop.
  bool isConstantWithin(unsigned loop, int64_t size) const;
  bool dependsOn(unsigned loop) const {
    return !isConstantWithin(loop, ShapedType::kDynamic);
  }
  /// Not if it has more than scalar ops, or a row symbol and no sign of S.
  bool canTabulate() const { return isComplete; }

  struct Axis {
    unsigned loop;
    int64_t block;
  };
  /// A tensor of its value in each block. `ranges` are the loops' sizes.
  Value tabulate(ImplicitLocOpBuilder &builder, ArrayRef<Axis> axes,
                 ArrayRef<OpFoldResult> ranges);

private:
  Value evaluate(const Element &element);
  Value evaluate(Iteration &iteration, Value scalar, IRMapping &known);
  Value evaluate(AffineExpr index);
  Value findSequenceLength(const Element &element);

  const Loops &loops;
  /// Its arguments are the loops' indices.
  Block code;
  ImplicitLocOpBuilder inner;
  Value result;
  SmallVector<AffineExpr> indices;
  DenseMap<std::pair<Value, AffineMap>, Value> evaluated;
  /// S, while the indices have symbols for a dynamic [B,S].
  Value sequenceLength;
  /// After so many tensors, the others are read as they are.
  int stepsLeft = 64;
  bool isComplete = true;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FORMULA_H
