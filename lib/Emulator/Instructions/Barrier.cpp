// Named barriers, the cluster barrier, and fences.

#include "Instructions/Decoder.h"
#include "Machine/Cluster.h"

namespace fp8gemm::emulator {
namespace {

Action decodeNamedBarrier(Statement &s) {
  s.accept("cta");
  bool waits = s.takeOneOf({"sync", "arrive"}) == 0;
  s.requireWholeWarp();
  s.markVisible();
  Register idInput = s.takeInput();
  Register threadsInput = s.hasOperand() ? s.takeInput() : s.getConstant(0);
  return [=](Warp &warp, LaneMask active) {
    uint64_t id = warp[idInput][getFirstLane(active)];
    unsigned threads = warp[threadsInput][getFirstLane(active)];
    if (id >= warp.block.namedBarriers.size())
      fail("barrier misuse: there is no barrier ", id);
    NamedBarrier &barrier = warp.block.namedBarriers[id];
    if (!waits)
      barrier.arrive(warp, threads);
    else if (!barrier.arriveAndWait(warp, threads))
      warp.stall([&barrier, id] {
        return concat("waits on barrier ", id, ", where ", barrier.describe());
      });
  };
}

Action decodeClusterArrive(Statement &s) {
  s.ignore({"release", "relaxed"});
  if (s.accept("aligned"))
    s.requireWholeWarp();
  s.markVisible();
  return [](Warp &warp, LaneMask active) {
    warp.cluster.barrier.arrive(warp, active);
  };
}

Action decodeClusterWait(Statement &s) {
  s.accept("acquire");
  if (s.accept("aligned"))
    s.requireWholeWarp();
  return [](Warp &warp, LaneMask active) {
    Cluster &cluster = warp.cluster;
    if (!cluster.barrier.tryWait(warp, active))
      warp.stall([&cluster] {
        return "waits on the cluster barrier, where " +
               cluster.barrier.describe(cluster);
      });
  };
}

/// Memory here is sequentially consistent, which leaves these nothing to do.
Action decodeMemoryFence(Statement &s) {
  s.ignore({"sc", "acq_rel", "acquire", "release", "mbarrier_init",
            "sync_restrict::shared::cta"});
  s.takeOneOf({"cta", "cluster", "gpu", "gl", "sys"});
  return doNothing;
}

Action decodeProxyFence(Statement &s) {
  if (s.takeSpace() == Space::Global)
    return doNothing;
  return [](Warp &warp, LaneMask) {
    warp.clock.fenceProxy();
    warp.tick();
  };
}

} // namespace

void addBarrierInstructions(DecoderTable &table) {
  table.general.insert({
      {"bar", decodeNamedBarrier},
      {"barrier", decodeNamedBarrier},
      {"barrier.cluster.arrive", decodeClusterArrive},
      {"barrier.cluster.wait", decodeClusterWait},
      {"fence", decodeMemoryFence},
      {"membar", decodeMemoryFence},
      {"fence.proxy.async", decodeProxyFence},
  });
}

} // namespace fp8gemm::emulator
