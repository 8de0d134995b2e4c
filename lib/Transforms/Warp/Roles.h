// Making roles, and the rings between them, out of one thread of control.

#ifndef FP8GEMM_LIB_TRANSFORMS_WARP_ROLES_H
#define FP8GEMM_LIB_TRANSFORMS_WARP_ROLES_H

#include "fp8gemm/Schedule/Budget.h"
#include "fp8gemm/Support/LoopNests.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::fp8gemm {

inline bool involvesWholeTile(RoleOp role, Operation *op) {
  auto isTile = [&](Type type) { return role.isWholeTile(type); };
  return llvm::any_of(op->getOperandTypes(), isTile) ||
         llvm::any_of(op->getResultTypes(), isTile);
}

/// The most whole tiles that one loop carries.
inline int64_t countAccumulators(RoleOp role) {
  int64_t count = 1;
  role.walk([&](scf::ForOp loop) {
    count = std::max<int64_t>(
        count, llvm::count_if(loop.getResultTypes(), [&](Type type) {
          return role.isWholeTile(type);
        }));
  });
  return count;
}

/// Whether `op` is for a role of this kind, or hands on a slot that such an op
/// used.
template <RoleKind Kind>
bool isWorkOf(Operation *op) {
  auto isOfKind = [](Operation *other) {
    auto access = dyn_cast<SlotAccessOpInterface>(other);
    return access && access.getRoleKind() == Kind;
  };
  if (!isa<CommitOp, ReleaseOp>(op))
    return isOfKind(op);
  return llvm::any_of(op->getOperand(0).getDefiningOp()->getUsers(), isOfKind);
}

/// Whether each piece of the result needs only the same piece of the operands.
inline bool isPiecewise(Operation *op) {
  return isa<PiecewiseOpInterface>(op) ||
         OpTrait::hasElementwiseMappableTraits(op);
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
  auto role = RoleOp::create(
      builder, source.getLoc(), kind, replicas,
      kind == RoleKind::Consumer ? source.getGranularityAttr() : nullptr);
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
  explicit RingsByType(RoleOp role) : role(role) {}

  Value get(const RingShape &shape) {
    Value &ring =
        rings[RingType::get(role.getContext(), shape.depth, shape.buffers)];
    if (!ring) {
      RoleOp first =
          *role->getParentOfType<LaunchOp>().getOps<RoleOp>().begin();
      ImplicitLocOpBuilder builder(first.getLoc(), first);
      ring = shape.create(builder);
    }
    return ring;
  }

private:
  RoleOp role;
  DenseMap<Type, Value> rings;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_WARP_ROLES_H
