// What can be proved about where a slice starts.

#include "fp8gemm/Dialect/Utils/Alignment.h"

#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::fp8gemm {

bool isMultipleOf(OpFoldResult index, int64_t factor) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant % factor == 0;
  auto value = cast<Value>(index);
  if (auto apply = value.getDefiningOp<affine::AffineApplyOp>()) {
    SmallVector<AffineExpr> operands;
    for (auto [position, operand] : llvm::enumerate(apply.getOperands()))
      operands.push_back(getAffineDimExpr(position, value.getContext()) *
                         (isMultipleOf(operand, factor) ? factor : 1));
    AffineMap map = apply.getAffineMap();
    AffineExpr result = map.getResult(0).replaceDimsAndSymbols(
        ArrayRef(operands).take_front(map.getNumDims()),
        ArrayRef(operands).drop_front(map.getNumDims()));
    // Upstream's `isMultipleOf` takes a quotient of multiples for one.
    return result.getLargestKnownDivisor() % factor == 0;
  }
  auto loop =
      dyn_cast<LoopLikeOpInterface>(value.getParentBlock()->getParentOp());
  if (!loop || !loop.getLoopInductionVars() || !loop.getLoopLowerBounds() ||
      !loop.getLoopSteps())
    return false;
  for (auto [variable, first, step] : llvm::zip(
           loop.getLoopInductionVars().value(),
           loop.getLoopLowerBounds().value(), loop.getLoopSteps().value()))
    if (variable == value)
      return isMultipleOf(first, factor) && isMultipleOf(step, factor);
  return false;
}

static bool keepsRowsAligned(OffsetSizeAndStrideOpInterface slice) {
  auto source = cast<ShapedType>(slice->getOperand(0).getType());
  if (source.getRank() == 0)
    return true;
  int64_t granule =
      chip::kTmaAlignment * CHAR_BIT / source.getElementTypeBitWidth();
  int64_t columns = source.getShape().back();
  // A slice that is one column wide may drop that dimension.
  return ShapedType::isStatic(columns) && columns % granule == 0 &&
         isMultipleOf(slice.getMixedOffsets().back(), granule) &&
         isOneInteger(slice.getMixedStrides().back()) &&
         !isOneInteger(slice.getMixedSizes().back());
}

bool mayBeUnalignedSlice(Value shaped) {
  Operation *op = shaped.getDefiningOp();
  if (isa_and_present<tensor::ExtractSliceOp, memref::SubViewOp>(op)) {
    if (!keepsRowsAligned(cast<OffsetSizeAndStrideOpInterface>(op)))
      return true;
  } else if (!isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                              tensor::ExpandShapeOp, memref::CastOp,
                              memref::CollapseShapeOp, memref::ExpandShapeOp>(
                 op)) {
    return false;
  }
  return mayBeUnalignedSlice(op->getOperand(0));
}

} // namespace mlir::fp8gemm
