// What the barriers of a ring must count, worked out from how it is used.

#include "RingTraffic.h"

#include "ScaleCopies.h"
#include "Threads.h"
#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Filling Filling::get(AcquireOp acquire) {
  Filling filling;
  for (Value buffer : acquire.getBuffers()) {
    for (Operation *user : buffer.getUsers()) {
      filling.fromOtherCtas |= writesOtherCtas(user);
      filling.byBytes |= isa<CopyInOp, ScatterOp>(user);
      filling.byWarps |= isa<WriteOp, WriteMaxOp, WriteNumberOp>(user);
      if (auto copy = dyn_cast<CopyScalesOp>(user))
        (isAsynchronous(copy) ? filling.byLanes : filling.byWarps) = true;
    }
  }
  filling.byWarps |= !filling.byBytes && !filling.byLanes;
  return filling;
}

/// A CTA receives all of a multicast tile, whoever loads the parts.
static Int countBytes(Emitter &emitter, CopyInOp copy) {
  BufferType buffer = copy.getBuffer().getType();
  if (!copy.getRowEnd())
    return emitter.i32(buffer.getBytes());
  Int rows = (emitter.of(copy.getRowEnd()) - emitter.of(copy.getRow()))
                 .clamp(0, buffer.getRows());
  return rows.ceilDiv(chip::kMmaRows) * (chip::kMmaRows * buffer.getSwizzle());
}

/// An owner receives the other CTAs' layers. Each thread writes its own part of
/// the remaining one, and is the only one to read it.
static Int countBytes(Emitter &emitter, ScatterOp scatter) {
  BufferType stack = scatter.getBuffer().getType();
  int64_t layers = stack.getShape().front();
  int64_t bytes = stack.getBytes() / layers * (layers - 1);
  Int owns = getRankInCluster(emitter, layers) < scatter.getShareCount();
  return emitter.i32(bytes / chip::kWarpsPerWarpgroup).where(owns, 0);
}

Int mlir::fp8gemm::countBytes(Emitter &emitter, AcquireOp acquire) {
  Int bytes = emitter.i32(0);
  for (Value buffer : acquire.getBuffers()) {
    for (Operation *user : buffer.getUsers()) {
      if (auto copy = dyn_cast<CopyInOp>(user))
        bytes = bytes + ::countBytes(emitter, copy);
      else if (auto scatter = dyn_cast<ScatterOp>(user))
        bytes = bytes + ::countBytes(emitter, scatter);
    }
  }
  return bytes;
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
        warps * ((filling.byBytes ? 1 : 0) + (filling.byWarps ? 1 : 0) +
                 (filling.byLanes ? chip::kWarpSize : 0));
    if (writers.try_emplace(role, arrivals).first->second != arrivals)
      return user->emitOpError("must fill its slot in the same way as the "
                               "role's other acquires of this ring");
    if (filling.fromOtherCtas)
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
