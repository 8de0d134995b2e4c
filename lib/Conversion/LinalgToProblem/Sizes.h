// What a function's dynamic sizes are, in terms of its arguments' sizes.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_SIZES_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_SIZES_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fp8gemm {

/// A constant times some unknowns.
struct Size {
  int64_t factor = 1;
  /// Sorted, and empty if `factor` is 0.
  SmallVector<unsigned, 2> unknowns;

  bool operator==(const Size &other) const {
    return factor == other.factor && unknowns == other.unknowns;
  }
};

/// Nothing if either is nothing, or if the constant overflows.
std::optional<Size> multiply(const std::optional<Size> &left,
                             const std::optional<Size> &right);

class SizeAnalysis {
public:
  /// A tensor and an axis, or an integer and `kInteger`.
  using Unknown = std::pair<Value, int64_t>;
  static constexpr int64_t kInteger = -1;

  /// Two sizes of arguments that the function needs to be equal.
  struct Requirement {
    Unknown left, right;
    Operation *origin;
  };

  explicit SizeAnalysis(func::FuncOp function);

  /// Of an integer. Two that compare equal are equal when the function runs.
  Size get(OpFoldResult integer);
  Size get(Value tensor, int64_t axis);
  /// The result of a comparison, if the sizes decide it.
  std::optional<bool> decide(arith::CmpIOp compare);

  /// Whether it follows from the arguments' shapes alone.
  bool isOfArguments(const Size &size) const;
  Unknown getUnknown(unsigned number) const { return unknowns[number]; }
  ArrayRef<Requirement> getRequirements() const { return requirements; }

private:
  Size lookUp(Unknown unknown);
  std::optional<Size> computeInteger(Value integer);
  std::optional<Size> computeSize(Value tensor, int64_t axis);
  std::optional<Size> evaluate(AffineExpr expression, AffineMap map,
                               ValueRange operands);
  std::optional<bool> decide(arith::CmpIPredicate predicate, const Size &left,
                             const Size &right) const;
  std::optional<Size> countElements(Value tensor);
  void require(const std::optional<Size> &left,
               const std::optional<Size> &right, Operation *origin);
  void tieOperands(Operation *op);

  /// The arguments' sizes come first.
  SetVector<Unknown> unknowns;
  unsigned argumentSizes = 0;
  /// What some unknowns have been found to equal.
  DenseMap<Unknown, Size> solved;
  DenseMap<Unknown, Size> cache;
  SmallVector<Requirement> requirements;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_SIZES_H
