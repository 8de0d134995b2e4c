// The verifiers of rings, and of the protocol by which their slots are used.

#include "fp8gemm/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult RingOp::verify() {
  size_t count = getType().getBuffers().size() + 1;
  if (getOffsets() && getOffsets()->size() != count)
    return emitOpError() << "needs " << count << " offsets: one for each "
                         << "buffer, and one for the barriers";
  for (Operation *user : (*this)->getUsers()) {
    if (!isa<AcquireOp, WaitOp>(user))
      return emitOpError("may be used only to acquire or to wait");
    auto role = user->getParentOfType<RoleOp>();
    if (getCopies() > 1 && (!role || role.getReplicasAttr() != getCopiesAttr()))
      return emitOpError() << "has " << getCopies() << " copies, so each role "
                           << "that uses it needs as many replicas";
  }
  return success();
}

static LogicalResult inferSlotTypes(Value ring, SmallVectorImpl<Type> &types) {
  auto type = dyn_cast<RingType>(ring.getType());
  if (!type)
    return failure();
  types.push_back(SlotType::get(type.getContext()));
  llvm::append_range(types, type.getBuffers());
  return success();
}

static void nameSlot(Operation *op, OpAsmSetValueNameFn setName) {
  setName(op->getResult(0), "slot");
  if (op->getNumResults() > 1)
    setName(op->getResult(1), "buffers");
}

/// The buffers of a slot may be used from when it is taken until it is handed
/// on by a `ReturnOp`, which comes once, in the same block.
template <typename ReturnOp, typename TakeOp>
static LogicalResult verifySlotUse(TakeOp op) {
  if (!op.getRing().template getDefiningOp<RingOp>())
    return op.emitOpError("needs the result of a fp8gemm.ring");
  auto returns =
      llvm::filter_to_vector(op.getSlot().getUsers(), llvm::IsaPred<ReturnOp>);
  // Acquiring a slot only to know that it is free needs no commit.
  if (returns.empty() && isa<AcquireOp>(op) && op->use_empty())
    return success();
  Block *block = op->getBlock();
  if (returns.size() != 1 || returns.front()->getBlock() != block)
    return op.emitOpError() << "needs exactly one '"
                            << ReturnOp::getOperationName() << "' in its block";

  for (Operation *user : op->getUsers()) {
    if (isa<ReturnOp>(user))
      continue;
    auto access = dyn_cast<SlotAccessOpInterface>(user);
    if (!access || access.fillsSlot() != isa<AcquireOp>(op))
      return user->emitOpError()
             << "cannot use a slot from '" << op->getName() << "'";
    Operation *last = access.getEndOfUse(block);
    if (last->getBlock() != block || returns.front()->isBeforeInBlock(last))
      return last->emitOpError()
             << "must come between its slot's '" << op->getName() << "' and '"
             << ReturnOp::getOperationName() << "', in their block";
  }
  return success();
}

LogicalResult AcquireOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location>,
                                          Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  return inferSlotTypes(adaptor.getRing(), types);
}

void AcquireOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  nameSlot(*this, setName);
}

LogicalResult AcquireOp::verify() { return verifySlotUse<CommitOp>(*this); }

LogicalResult WaitOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  return inferSlotTypes(adaptor.getRing(), types);
}

void WaitOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  nameSlot(*this, setName);
}

LogicalResult WaitOp::verify() { return verifySlotUse<ReleaseOp>(*this); }

LogicalResult CommitOp::verify() {
  if (!getSlot().getDefiningOp<AcquireOp>())
    return emitOpError("needs a slot from 'fp8gemm.ring.acquire'");
  return success();
}

LogicalResult ReleaseOp::verify() {
  if (!getSlot().getDefiningOp<WaitOp>())
    return emitOpError("needs a slot from 'fp8gemm.ring.wait'");
  return success();
}
