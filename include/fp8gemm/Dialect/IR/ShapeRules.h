// The rules that the sizes of a level 0 op's operands obey. The verifier
// applies them to static sizes, and the launch plan to the rest.

#ifndef FP8GEMM_DIALECT_IR_SHAPERULES_H
#define FP8GEMM_DIALECT_IR_SHAPERULES_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

struct NamedOperand {
  Value value;
  StringRef name;

  ShapedType getType() const { return cast<ShapedType>(value.getType()); }
};

/// Those that it has of these, in order: a, a_scales, b, b_scales, groups or
/// ids, weights, addend, the epilogue's inputs, d and d_scales.
SmallVector<NamedOperand> getNamedOperands(MatmulOpInterface op);
SmallVector<NamedOperand> getNamedOperands(MemoryBoundOpInterface op);

/// A dimension of an operand.
struct Extent {
  NamedOperand operand;
  int64_t dimension = 0;

  int64_t getSize() const { return operand.getType().getDimSize(dimension); }
};

/// The last two dimensions.
Extent getRows(NamedOperand operand);
Extent getColumns(NamedOperand operand);

/// Where each size of the problem is read from. G is set only if there are
/// groups or experts. With experts, M counts tokens.
struct ProblemExtents {
  Extent m, n, k;
  std::optional<Extent> groups;
};
ProblemExtents getProblemExtents(MatmulOpInterface op);

/// `extent` equals `source` divided by `block` and rounded up. A dynamic block
/// spans the source, so `extent` is 1. That is then times `multiple`.
struct ShapeRule {
  Extent extent;
  Extent source;
  int64_t block = 1;
  int64_t multiple = 1;

  std::string describe() const;
};
SmallVector<ShapeRule> getShapeRules(MatmulOpInterface op);
SmallVector<ShapeRule> getShapeRules(MemoryBoundOpInterface op);
void addScaleRules(SmallVectorImpl<ShapeRule> &rules, NamedOperand scales,
                   NamedOperand data, ScalingAttr scaling);

/// `extent` lies between `least` and `most`.
struct SizeLimit {
  Extent extent;
  int64_t least = 0;
  int64_t most = 0;

  std::string describe() const;
};
SmallVector<SizeLimit> getSizeLimits(MatmulOpInterface op);
SmallVector<SizeLimit> getSizeLimits(MemoryBoundOpInterface op);

/// Whether A and B hold each group's own matrix in turn, so that their sizes
/// say how many elements they have, but not where a row lies.
bool isFlat(MatmulOpInterface op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_IR_SHAPERULES_H
