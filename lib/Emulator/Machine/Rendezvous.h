// Barriers at which warps meet: the named ones, and the cluster's.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_RENDEZVOUS_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_RENDEZVOUS_H

#include "Machine/Ordering.h"
#include "Machine/Warp.h"

#include <map>
#include <string>
#include <vector>

namespace fp8gemm::emulator {

/// One of a CTA's sixteen barriers. It counts whole warps.
class NamedBarrier {
public:
  /// `threads` is 0 to expect every warp that has not exited.
  void arrive(Warp &warp, unsigned threads);
  /// Arrives on the first call. Returns true, once, when the barrier opens.
  bool arriveAndWait(Warp &warp, unsigned threads);
  void openIfComplete(const Block &block);
  std::string describe() const;

private:
  unsigned expectedThreads = 0;
  unsigned arrivedThreads = 0;
  VectorClock arrived;
  /// Whether each waiting warp may go on.
  std::map<Warp *, bool> waiters;
};

/// Counts the threads of a cluster that have not exited.
class ClusterBarrier {
public:
  void arrive(Warp &warp, LaneMask lanes);
  /// Returns whether the barrier has opened since `lanes` arrived.
  bool tryWait(Warp &warp, LaneMask lanes);
  void noteExit(Warp &warp);
  std::string describe(const Cluster &cluster) const;

private:
  struct Progress {
    /// In the round that is still incomplete.
    LaneMask arrived = 0;
    /// Arrived in this round or the last, and yet to wait.
    LaneMask owingWait = 0;
  };

  const Warp *findAbsentWarp(const Cluster &cluster) const;
  void openIfComplete(const Cluster &cluster);

  std::map<const Warp *, Progress> progress;
  VectorClock arrived;
  VectorClock completed;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_RENDEZVOUS_H
