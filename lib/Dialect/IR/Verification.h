// Checks that several ops share.

#ifndef FP8GEMM_LIB_DIALECT_IR_VERIFICATION_H
#define FP8GEMM_LIB_DIALECT_IR_VERIFICATION_H

#include "fp8gemm/Dialect/IR/ShapeRules.h"

namespace mlir::fp8gemm {

/// The parser keeps a misspelt attribute as a discardable one, which would then
/// be ignored. Those that are meant have a dialect's prefix.
LogicalResult verifyAttributeNames(Operation *op);

LogicalResult verifyMinAmax(Operation *op, const APFloat &minAmax);

/// `memory` is the host's, has elements of `elementType`, and is given one
/// index for each dimension.
LogicalResult verifyAccess(Operation *op, TypedValue<MemRefType> memory,
                           ValueRange indices, Type elementType);

/// The body's arguments are `count` values of type i32.
LogicalResult verifyBodyArguments(Operation *op, Block *body, unsigned count);

/// A product's range of K is whole WGMMAs, within one block.
LogicalResult verifyRangeOfK(Operation *op, int64_t first, int64_t depth);

/// `loaded` is the type in which the scales arrive.
template <typename ScaleOp>
LogicalResult verifyScaleSource(ScaleOp op, Type loaded) {
  MemRefType type = op.getSource().getType();
  if (op.getScaling() && type.getRank() < 2)
    return op.emitOpError("takes a scaling only for a matrix");
  bool isWord = loaded.isInteger() &&
                fitsExponentWords(op.getScalingAttr(), type.getElementType());
  if (type.getElementType().isInteger() != loaded.isInteger() && !isWord)
    return op.emitOpError("gives f32 from floats, and i32 from i32");
  return verifyAccess(op, op.getSource(), op.getIndices(),
                      type.getElementType());
}

/// Applies the limits and the rules whose sizes are static.
LogicalResult verifyStaticSizes(Operation *op, ArrayRef<SizeLimit> limits,
                                ArrayRef<ShapeRule> rules);

template <typename StoreLikeOp>
LogicalResult verifyStore(StoreLikeOp op) {
  Type elementType = op.getValue().getType().getElementType();
  if (op.getAdd() && !elementType.isF32())
    return op.emitOpError("adds only f32, since a narrower sum would be "
                          "rounded twice");
  return verifyAccess(op, op.getDestination(), op.getIndices(), elementType);
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_DIALECT_IR_VERIFICATION_H
