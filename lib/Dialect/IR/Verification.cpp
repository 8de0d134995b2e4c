// Checks that several ops share.

#include "Verification.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult mlir::fp8gemm::verifyInLaunch(Operation *op) {
  if (!op->getParentOfType<LaunchOp>())
    return op->emitOpError("must be inside a fp8gemm.launch");
  return verifyAttributeNames(op);
}

LogicalResult mlir::fp8gemm::verifyAttributeNames(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return op->emitOpError()
             << "has no attribute named " << attribute.getName();
  return success();
}

LogicalResult mlir::fp8gemm::verifyAccess(Operation *op,
                                          TypedValue<MemRefType> memory,
                                          ValueRange indices,
                                          Type elementType) {
  MemRefType type = memory.getType();
  if (memory.getParentRegion()->getParentOfType<LaunchOp>() &&
      !memory.getDefiningOp<GroupMatrixOp>())
    return op->emitOpError("must access a memref from outside the launch");
  if (static_cast<int64_t>(indices.size()) != type.getRank())
    return op->emitOpError()
           << "needs " << type.getRank() << " indices, not " << indices.size();
  if (elementType != type.getElementType())
    return op->emitOpError() << "cannot convert between " << elementType
                             << " and the memref's " << type.getElementType();
  return success();
}

LogicalResult mlir::fp8gemm::verifyRangeOfK(Operation *op, int64_t first,
                                            int64_t depth) {
  if (!llvm::is_contained({32, 64, 128}, depth) || first % depth != 0 ||
      first >= kPromotionDepth)
    return op->emitOpError("needs a depth of 32, 64 or 128, from a multiple of "
                           "that below 128");
  return success();
}

LogicalResult mlir::fp8gemm::verifyBodyArguments(Operation *op, Block *body,
                                                 unsigned count) {
  if (body->getNumArguments() != count ||
      !llvm::all_of(body->getArgumentTypes(),
                    [](Type type) { return type.isSignlessInteger(32); }))
    return op->emitOpError()
           << "needs a body with " << count << " arguments of type i32";
  return success();
}

LogicalResult mlir::fp8gemm::verifyStaticSizes(Operation *op,
                                               ArrayRef<SizeLimit> limits,
                                               ArrayRef<ShapeRule> rules) {
  for (const SizeLimit &limit : limits) {
    int64_t size = limit.extent.getSize();
    if (ShapedType::isStatic(size) && (size < limit.least || size > limit.most))
      return op->emitOpError() << limit.describe() << ", but it is " << size;
  }
  for (const ShapeRule &rule : rules) {
    int64_t size = rule.extent.getSize();
    int64_t source = rule.source.getSize();
    bool spansSource = ShapedType::isDynamic(rule.block);
    if (ShapedType::isDynamic(size) ||
        (ShapedType::isDynamic(source) && !spansSource))
      continue;
    int64_t expected =
        spansSource
            ? 1
            : llvm::divideCeilSigned(source, rule.block) * rule.multiple;
    if (size != expected)
      return op->emitOpError() << rule.describe() << ": expected " << expected
                               << ", but it is " << size;
  }
  return success();
}

LogicalResult mlir::fp8gemm::verifyMinAmax(Operation *op,
                                           const APFloat &minAmax) {
  float value = minAmax.convertToFloat();
  if (minAmax.isNaN() || value < kMinAmax || value > 1)
    return op->emitOpError("min_amax must be from 1e-30 to 1");
  return success();
}
