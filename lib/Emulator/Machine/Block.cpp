// A CTA: its warps, and what they share.

#include "Machine/Block.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace fp8gemm::emulator {

Block::Block(Cluster &cluster, unsigned index, unsigned rank)
    : cluster(cluster), index(index), rank(rank),
      shared(index, cluster.launch.sharedEnd, cluster.launch.warnings) {
  unsigned threads = cluster.launch.blockSize;
  for (unsigned first = 0; first < threads; first += kWarpSize)
    warps.emplace_back(*this, first / kWarpSize,
                       lowBits(std::min(kWarpSize, threads - first)));
}

unsigned Block::countLiveWarps() const {
  return std::count_if(warps.begin(), warps.end(), [](const Warp &warp) {
    return warp.getLiveLanes() != 0;
  });
}

void Block::noteExit(Warp &warp) {
  cluster.barrier.noteExit(warp);
  for (NamedBarrier &barrier : namedBarriers)
    barrier.openIfComplete(*this);
  if (countLiveWarps() != 0)
    return;
  checkWarpgroupsAgree();
  VectorClock past;
  for (const Warp &exited : warps)
    past.include(exited.clock);
  shared.close(past);
}

void Block::initBarrier(uint32_t offset, uint64_t count, Warp &user) {
  checkAlignment(offset, sizeof(uint64_t));
  shared.write(offset, sizeof(uint64_t), user.makeAccess(Access::BarrierInit),
               user.clock);
  mbarriers.insert_or_assign(offset, MBarrier(cluster.addAgent(), count));
}

MBarrier &Block::getBarrier(uint32_t offset, const Warp &user) {
  shared.checkBarrier(offset, user.clock);
  return mbarriers.at(offset);
}

/// Each warp computes its own rows of a WGMMA, so one that stayed away would
/// otherwise go unnoticed.
void Block::checkWarpgroupsAgree() const {
  for (unsigned first = 0; first < warps.size(); first += kWarpsPerWarpgroup) {
    uint32_t expected = warps[first].wgmmas.getLatest().time;
    for (unsigned i = first + 1; i < first + kWarpsPerWarpgroup; ++i) {
      uint32_t count = i < warps.size() ? warps[i].wgmmas.getLatest().time : 0;
      if (count != expected)
        fail("divergent collective: warp ", first, " issued ", expected,
             " WGMMAs, but warp ", i, " of the same warpgroup issued ", count);
    }
  }
}

} // namespace fp8gemm::emulator
