// What the barriers of a ring must count, worked out from how it is used.

#include "RingTraffic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The ops that fill the buffers of a slot.
static SmallVector<SlotAccessOpInterface> getWriters(AcquireOp acquire) {
  SmallVector<SlotAccessOpInterface> writers;
  for (Value buffer : acquire.getBuffers())
    for (Operation *user : buffer.getUsers())
      writers.push_back(cast<SlotAccessOpInterface>(user));
  return writers;
}

Filling Filling::get(AcquireOp acquire) {
  Filling filling;
  for (SlotAccessOpInterface writer : getWriters(acquire)) {
    filling.fromOtherCtas |= writer.writesOtherCtas();
    Arrival arrival = writer.getArrival();
    bool both = arrival == Arrival::ByLanesAndWarps;
    filling.byBytes |= arrival == Arrival::ByBytes;
    filling.byLanes |= both || arrival == Arrival::ByLanes;
    filling.byWarps |= both || arrival == Arrival::ByWarps;
  }
  for (Value buffer : acquire.getBuffers())
    for (Operation *writer : buffer.getUsers())
      filling.hasMatrixByLanes |=
          cast<BufferType>(buffer.getType()).isMatrix() &&
          cast<SlotAccessOpInterface>(writer).getArrival() == Arrival::ByLanes;
  filling.byWarps |= !filling.byBytes && !filling.byLanes;
  return filling;
}

Int mlir::fp8gemm::countBytes(Emitter &emitter, AcquireOp acquire) {
  Int bytes = emitter.i32(0);
  for (SlotAccessOpInterface writer : getWriters(acquire))
    if (writer.getArrival() == Arrival::ByBytes)
      bytes = bytes + emitter.of(writer.countBytes(emitter));
  return bytes;
}

FailureOr<RingTraffic> RingTraffic::get(RingOp ring) {
  RingTraffic traffic;
  DenseMap<Operation *, int64_t> writers, readers;
  for (Operation *user : ring->getUsers()) {
    auto role = user->getParentOfType<RoleOp>();
    if (!role)
      return user->emitOpError("must be in a role");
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
    traffic.needsProxyFence |= filling.hasMatrixByLanes;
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
