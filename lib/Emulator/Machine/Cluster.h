// A cluster, and the scheduler of its warps and asynchronous work.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_CLUSTER_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_CLUSTER_H

#include "Machine/Block.h"
#include "Machine/Launch.h"
#include "Machine/Rendezvous.h"

#include <deque>
#include <functional>
#include <list>
#include <vector>

namespace fp8gemm::emulator {

class Cluster {
public:
  Cluster(const Launch &launch, unsigned index, Random &random);

  /// Returns when every warp has exited and all deferred work is done.
  void run();

  /// Has `work` done at some later time. Work with the same `owner` keeps its
  /// order; any other work may overtake it.
  void defer(const Site &site, std::function<void()> work,
             const AsyncStream *owner = nullptr);

  Agent addAgent() { return ++lastAgent; }
  /// Reports a loop that nothing could ever end, and Ctrl-C.
  void countInstruction(bool isVisible);

  const Launch &launch;
  ClusterBarrier barrier;
  std::deque<Block> blocks;

private:
  struct Deferred {
    Site site;
    std::function<void()> work;
  };
  struct Queue {
    const AsyncStream *owner;
    std::list<Deferred> items;
  };

  void completeDeferred(size_t count);
  void resolveStandstill();

  Random &random;
  /// None is empty.
  std::vector<Queue> queues;
  Agent lastAgent = 0;
  unsigned invisibleInstructions = 0;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_CLUSTER_H
