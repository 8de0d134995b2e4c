// Types show that a tail ends with the static sizes that it began with. Dynamic
// sizes must be followed through each op.

#include "DynamicSizes.h"

#include "fp8gemm/Dialect/IR/ShapeRules.h"

namespace mlir::fp8gemm {

/// Something that two sizes have in common only if they are equal.
static std::pair<Value, int64_t> identify(Value size) {
  auto dim = size.getDefiningOp<tensor::DimOp>();
  if (dim && dim.getConstantIndex())
    return {dim.getSource(), *dim.getConstantIndex()};
  return {size, -1};
}

static bool isSizeOf(Value size, Value tensor, unsigned axis) {
  if (identify(size) == std::pair<Value, int64_t>(tensor, axis))
    return true;
  OpFoldResult given;
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    given = empty.getMixedSizes()[axis];
  else if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    given = expand.getMixedOutputShape()[axis];
  else if (auto op = tensor.getDefiningOp<linalg::LinalgOp>())
    return isSizeOf(size, op.getTiedOpOperand(cast<OpResult>(tensor))->get(),
                    axis);
  auto value = dyn_cast_if_present<Value>(given);
  return value && identify(size) == identify(value);
}

/// Whether the dimension's size is dynamic, or a factor of a dynamic one.
static bool isOpenEnded(const Element &element, unsigned axis,
                        const Loops &loops) {
  AffineExpr index = element.indices[axis];
  return ShapedType::isDynamic(element.getShape()[axis]) ||
         hasRowSymbol(index) ||
         llvm::any_of(llvm::seq(loops.sizes.size()), [&](size_t loop) {
           return ShapedType::isDynamic(loops.sizes[loop]) &&
                  index.isFunctionOfDim(loop);
         });
}

bool keepsDynamicSizes(tensor::ExtractSliceOp slice, const Element &source,
                       MatmulOpInterface matmul, const Loops &loops) {
  int64_t rank = cast<ShapedType>(matmul.getD().getType()).getRank();
  Extent m = getProblemExtents(matmul).m;
  for (auto [axis, size] : llvm::enumerate(slice.getMixedSizes())) {
    auto value = dyn_cast<Value>(size);
    if (!value) {
      if (isOpenEnded(source, axis, loops) &&
          slice.getStaticSize(axis) != source.getShape()[axis])
        return false;
      continue;
    }
    if (isSizeOf(value, source.value, axis))
      continue;
    auto loop = dyn_cast<AffineDimExpr>(source.indices[axis]);
    if (!loop || loop.getPosition() >= rank)
      return false;
    if (!isSizeOf(value, matmul.getD(), loop.getPosition()) &&
        !(loop.getPosition() == rank - 2 &&
          isSizeOf(value, m.operand.value, m.dimension)))
      return false;
  }
  return true;
}

/// Only a bare loop in an indexing map ties an operand's size to the result's.
bool keepsDynamicSizes(Iteration &iteration, const DenseSet<Operation *> &tail,
                       const Loops &loops) {
  for (OpOperand &operand : iteration.op->getOpOperands()) {
    if (!tail.contains(operand.get().getDefiningOp()))
      continue;
    Element element = iteration.getOperand(&operand);
    AffineMap map = iteration.op.getMatchingIndexingMap(&operand);
    for (auto [axis, index] : llvm::enumerate(map.getResults()))
      if (!isa<AffineDimExpr>(index) && isOpenEnded(element, axis, loops))
        return false;
  }
  return true;
}

} // namespace mlir::fp8gemm
