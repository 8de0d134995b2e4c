// A cluster, and the scheduler of its warps and asynchronous work.

#include "Machine/Cluster.h"

#include <algorithm>

namespace fp8gemm::emulator {
namespace {

/// Far more than any kernel computes between two stores or barriers.
constexpr unsigned kMaxInvisibleInstructions = 1 << 23;

struct Runner {
  Warp *warp;
  /// The most instructions in one turn.
  unsigned pace;
};

} // namespace

Cluster::Cluster(const Launch &launch, unsigned index, Random &random)
    : launch(launch), random(random) {
  unsigned size = launch.program.bounds.clusterSize;
  for (unsigned rank = 0; rank < size; ++rank)
    blocks.emplace_back(*this, index * size + rank, rank);
}

void Cluster::run() {
  // At equal speeds no warp would get far ahead. Speeds that differ by orders
  // of magnitude let a producer fill a whole ring, or a copy take very long.
  std::vector<Runner> runners;
  for (Block &block : blocks)
    for (Warp &warp : block.warps)
      runners.push_back({&warp, 16U << random.pickBelow(7)});
  unsigned completionPace = 1U << random.pickBelow(7);
  unsigned roundsPerCompletion = 1U << random.pickBelow(5);

  while (!runners.empty()) {
    random.shuffle(runners);
    bool hasProgressed = false;
    for (Runner runner : runners)
      hasProgressed |= runner.warp->run(1 + random.pickBelow(runner.pace));
    if (!hasProgressed)
      resolveStandstill();
    else if (random.pickBelow(roundsPerCompletion) == 0)
      completeDeferred(1 + random.pickBelow(completionPace));
    runners.erase(std::remove_if(runners.begin(), runners.end(),
                                 [](Runner runner) {
                                   return runner.warp->getLiveLanes() == 0;
                                 }),
                  runners.end());
  }
  completeDeferred(SIZE_MAX);
}

void Cluster::defer(const Site &site, std::function<void()> work,
                    const AsyncStream *owner) {
  auto queue = std::find_if(queues.begin(), queues.end(), [&](const Queue &q) {
    return owner && q.owner == owner;
  });
  if (queue == queues.end())
    queue = queues.insert(queue, {owner, {}});
  queue->items.push_back({site, std::move(work)});
}

void Cluster::countInstruction(bool isVisible) {
  launch.interrupts.check();
  invisibleInstructions = isVisible ? 0 : invisibleInstructions + 1;
  if (invisibleInstructions > kMaxInvisibleInstructions)
    fail("endless loop: ", kMaxInvisibleInstructions,
         " instructions have run with no store, copy or arrival");
}

void Cluster::completeDeferred(size_t count) {
  for (; count != 0 && !queues.empty(); --count) {
    Queue &queue = queues[random.pickBelow(queues.size())];
    Deferred next = std::move(queue.items.front());
    queue.items.pop_front();
    if (queue.items.empty()) {
      std::swap(queue, queues.back());
      queues.pop_back();
    }
    runAt(next.site, next.work);
  }
}

void Cluster::resolveStandstill() {
  if (!queues.empty())
    return completeDeferred(1 + random.pickBelow(queues.size()));

  bool canGoOn = false;
  std::string stalls;
  for (Block &block : blocks) {
    for (Warp &warp : block.warps) {
      canGoOn |= warp.abandonJoins();
      stalls += warp.describeStalls();
    }
  }
  if (!canGoOn)
    fail("deadlock:", stalls);
}

} // namespace fp8gemm::emulator
