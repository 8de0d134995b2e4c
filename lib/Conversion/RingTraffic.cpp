// What the barriers of a ring must count, worked out from how it is used.

#include "RingTraffic.h"

#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Filling Filling::get(AcquireOp acquire) {
  Filling filling;
  for (Value buffer : acquire.getBuffers()) {
    for (Operation *user : buffer.getUsers()) {
      if (auto copy = dyn_cast<CopyInOp>(user)) {
        // A CTA receives all of a multicast tile, whoever loads the parts.
        filling.tmaBytes += copy.getBuffer().getType().getBytes();
        filling.multicast |= copy.getMulticast();
      }
      filling.byLanes |= isa<CopyScalesOp>(user);
      filling.byWarps |= isa<WriteOp>(user);
    }
  }
  filling.byWarps |= filling.tmaBytes == 0 && !filling.byLanes;
  return filling;
}

FailureOr<RingTraffic> RingTraffic::get(RingOp ring) {
  RingTraffic traffic;
  DenseMap<Operation *, int64_t> writers, readers;
  for (Operation *user : ring->getUsers()) {
    auto role = user->getParentOfType<RoleOp>();
    if (!role || user->getNumOperands() == 1 || !ring.getOffsets())
      return user->emitOpError("needs a role, a stage and an allocated ring "
                               "before it can be lowered");
    int64_t warps = role.getWarpCount() / ring.getCopies();
    auto acquire = dyn_cast<AcquireOp>(user);
    if (!acquire) {
      readers[role] = warps;
      continue;
    }
    if (acquire->use_empty())
      continue;
    Filling filling = Filling::get(acquire);
    int64_t arrivals =
        warps * ((filling.tmaBytes > 0 ? 1 : 0) + (filling.byWarps ? 1 : 0) +
                 (filling.byLanes ? chip::kWarpSize : 0));
    if (writers.try_emplace(role, arrivals).first->second != arrivals)
      return user->emitOpError("must fill its slot in the same way as the "
                               "role's other acquires of this ring");
    if (filling.multicast)
      traffic.ctas =
          ring->getParentOfType<LaunchOp>().getSchedule().getClusterSize();
  }
  if (writers.empty() || readers.empty())
    return ring.emitOpError("needs a role that commits and one that waits");

  for (int64_t arrivals : llvm::make_second_range(writers))
    traffic.arrivalsToFill += arrivals;
  for (int64_t warps : llvm::make_second_range(readers))
    traffic.arrivalsToFree += warps * traffic.ctas;
  return traffic;
}
