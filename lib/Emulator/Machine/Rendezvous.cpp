// Barriers at which warps meet: the named ones, and the cluster's.

#include "Machine/Rendezvous.h"

#include "Machine/Block.h"
#include "Machine/Cluster.h"

namespace fp8gemm::emulator {

void NamedBarrier::arrive(Warp &warp, unsigned threads) {
  if (threads % kWarpSize != 0)
    fail("barrier misuse: ", threads, " threads are not whole warps");
  if (arrivedThreads != 0 && threads != expectedThreads)
    fail("barrier misuse: this warp's thread count differs, and ", describe());
  expectedThreads = threads;
  arrivedThreads += kWarpSize;
  arrived.include(warp.clock);
  warp.tick();
  openIfComplete(warp.block);
}

bool NamedBarrier::arriveAndWait(Warp &warp, unsigned threads) {
  auto [waiter, isNew] = waiters.emplace(&warp, false);
  if (isNew)
    arrive(warp, threads);
  if (!waiter->second)
    return false;
  waiters.erase(waiter);
  return true;
}

void NamedBarrier::openIfComplete(const Block &block) {
  unsigned needed = expectedThreads != 0 ? expectedThreads
                                         : block.countLiveWarps() * kWarpSize;
  if (arrivedThreads < needed)
    return;
  for (auto &[warp, isReleased] : waiters) {
    if (!isReleased)
      warp->clock.include(arrived);
    isReleased = true;
  }
  arrivedThreads = 0;
  arrived = VectorClock();
}

std::string NamedBarrier::describe() const {
  return concat(arrivedThreads, " of ",
                expectedThreads != 0 ? concat(expectedThreads) : "all",
                " threads have arrived");
}

void ClusterBarrier::arrive(Warp &warp, LaneMask lanes) {
  Progress &own = progress[&warp];
  if (own.owingWait & lanes)
    fail("barrier misuse: a second cluster arrival with no wait between");
  own.arrived |= lanes;
  own.owingWait |= lanes;
  arrived.include(warp.clock);
  warp.tick();
  openIfComplete(warp.cluster);
}

bool ClusterBarrier::tryWait(Warp &warp, LaneMask lanes) {
  Progress &own = progress[&warp];
  if (lanes & ~own.owingWait)
    fail("barrier misuse: a cluster wait with no arrival before it");
  if (own.arrived & lanes)
    return false;
  own.owingWait &= ~lanes;
  warp.clock.include(completed);
  return true;
}

void ClusterBarrier::noteExit(Warp &warp) {
  // An exit stands in for an arrival, but not for one that was already made.
  if (progress[&warp].arrived == 0)
    arrived.include(warp.clock);
  warp.tick();
  openIfComplete(warp.cluster);
}

std::string ClusterBarrier::describe(const Cluster &cluster) const {
  const Warp *absent = findAbsentWarp(cluster);
  return concat("block ", absent->block.index, ", warp ", absent->index,
                " has not arrived");
}

const Warp *ClusterBarrier::findAbsentWarp(const Cluster &cluster) const {
  for (const Block &block : cluster.blocks) {
    for (const Warp &warp : block.warps) {
      auto found = progress.find(&warp);
      LaneMask present = found == progress.end() ? 0 : found->second.arrived;
      if (warp.getLiveLanes() & ~present)
        return &warp;
    }
  }
  return nullptr;
}

void ClusterBarrier::openIfComplete(const Cluster &cluster) {
  if (findAbsentWarp(cluster))
    return;
  for (auto &[warp, own] : progress)
    own.arrived = 0;
  completed = arrived;
}

} // namespace fp8gemm::emulator
