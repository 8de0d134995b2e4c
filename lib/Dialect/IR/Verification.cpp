// Checks that the ops of levels 1 and 2 share.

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
  if (memory.getParentRegion()->getParentOfType<LaunchOp>())
    return op->emitOpError("must access a memref from outside the launch");
  if (static_cast<int64_t>(indices.size()) != type.getRank())
    return op->emitOpError()
           << "needs " << type.getRank() << " indices, not " << indices.size();
  if (elementType != type.getElementType())
    return op->emitOpError() << "cannot convert between " << elementType
                             << " and the memref's " << type.getElementType();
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
