// A CTA: its warps, and what they share.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_BLOCK_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_BLOCK_H

#include "Machine/MBarrier.h"
#include "Machine/Rendezvous.h"
#include "Machine/SharedMemory.h"
#include "Machine/Warp.h"

#include <array>
#include <deque>
#include <map>

namespace fp8gemm::emulator {

constexpr unsigned kWarpsPerWarpgroup = 4;

class Block {
public:
  Block(Cluster &cluster, unsigned index, unsigned rank);

  unsigned countLiveWarps() const;
  /// Called when any lanes of `warp` exit.
  void noteExit(Warp &warp);

  void initBarrier(uint32_t offset, uint64_t count, Warp &user);
  /// `user` may belong to another CTA of the cluster.
  MBarrier &getBarrier(uint32_t offset, const Warp &user);

  Cluster &cluster;
  /// In the grid, and in the cluster.
  const unsigned index;
  const unsigned rank;
  SharedMemory shared;
  std::array<NamedBarrier, 16> namedBarriers;
  /// Given up by `setmaxnreg.dec`, and not yet taken by `setmaxnreg.inc`.
  unsigned freeRegisters = 0;
  /// The addresses of the tensor maps that it has edited and not yet acquired,
  /// and whether each has been released.
  std::map<uint64_t, bool> editedMaps;
  std::deque<Warp> warps;

private:
  void checkWarpgroupsAgree() const;

  std::map<uint32_t, MBarrier> mbarriers;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_BLOCK_H
