// Making roles, and the rings between them, out of one thread of control.

#ifndef FP8GEMM_LIB_DIALECT_TRANSFORMS_ROLES_H
#define FP8GEMM_LIB_DIALECT_TRANSFORMS_ROLES_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Transforms/LoopNests.h"

namespace mlir::fp8gemm {

/// Whether `op` is an `OpT`, or hands on a slot that an `OpT` used.
template <typename OpT>
bool isOrHandsOn(Operation *op) {
  if (!isa<CommitOp, ReleaseOp>(op))
    return isa<OpT>(op);
  return llvm::any_of(op->getOperand(0).getDefiningOp()->getUsers(),
                      llvm::IsaPred<OpT>);
}

/// Whether `op` itself does something that must not be dropped.
inline bool hasOwnEffect(Operation *op) {
  return op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() &&
         !wouldOpBeTriviallyDead(op);
}

/// Adds a role before `source` that runs those of its ops that satisfy
/// `isRoot`.
inline void splitOffRole(RoleOp source, RoleKind kind, int64_t replicas,
                         function_ref<bool(Operation *)> isRoot) {
  OpBuilder builder(source);
  auto role = RoleOp::create(builder, source.getLoc(), kind, replicas);
  IRMapping mapping;
  mapping.map(source.getReplica(), role.getReplica());
  builder.setInsertionPointToEnd(role.getBody());
  cloneSlice(builder, *source.getBody(), mapping, isRoot);
  if (role.getBody()->empty() && !role.isConsumer())
    role.erase();
}

/// The rings that a pass adds for a role: one for each type of slot.
class RingsByType {
public:
  RingsByType(RoleOp role, int64_t copies) : role(role), copies(copies) {}

  Value get(int64_t depth, ArrayRef<BufferType> buffers) {
    auto type = RingType::get(role.getContext(), depth, buffers);
    Value &ring = rings[type];
    if (!ring) {
      RoleOp first =
          *role->getParentOfType<LaunchOp>().getOps<RoleOp>().begin();
      OpBuilder builder(first);
      ring = RingOp::create(builder, first.getLoc(), type, copies, nullptr);
    }
    return ring;
  }

private:
  RoleOp role;
  int64_t copies;
  DenseMap<Type, Value> rings;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_DIALECT_TRANSFORMS_ROLES_H
