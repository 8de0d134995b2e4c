// Vector clocks, which say what happens before what.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_ORDERING_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_ORDERING_H

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

namespace fp8gemm::emulator {

/// Whatever counts its own time: a warp, an mbarrier (in phases), or a stream
/// of asynchronous operations. Agent 0 is nobody, so no clock covers it.
using Agent = uint32_t;

/// A moment in the life of an agent. Time starts at 1.
struct Epoch {
  Agent agent = 0;
  uint32_t time = 1;
};

/// The past of a warp or a barrier: how much of each agent's work is known to
/// be over. Only synchronisation passes this on, so a race shows as an epoch
/// that is not covered, even when the schedule happened to be kind.
class VectorClock {
public:
  bool covers(Epoch epoch) const {
    return epoch.agent < times.size() && times[epoch.agent].seen >= epoch.time;
  }

  /// Whether a proxy fence lies between `epoch` and now.
  bool coversWithFence(Epoch epoch) const {
    return covers(epoch) && times[epoch.agent].fenced >= epoch.time;
  }

  void include(Epoch epoch) {
    grow(epoch.agent + 1);
    times[epoch.agent].seen = std::max(times[epoch.agent].seen, epoch.time);
  }

  void include(const VectorClock &other) {
    grow(other.times.size());
    for (size_t i = 0; i < other.times.size(); ++i) {
      times[i].seen = std::max(times[i].seen, other.times[i].seen);
      times[i].fenced = std::max(times[i].fenced, other.times[i].fenced);
    }
  }

  void fenceProxy() {
    for (Time &time : times)
      time.fenced = time.seen;
  }

private:
  struct Time {
    uint32_t seen = 0;
    uint32_t fenced = 0;
  };

  void grow(size_t size) { times.resize(std::max(times.size(), size)); }

  std::vector<Time> times;
};

/// The asynchronous operations of one issuer, which commits them in groups and
/// waits for all but the latest groups.
class AsyncStream {
public:
  bool hasAgent() const { return agent != 0; }
  void setAgent(Agent newAgent) { agent = newAgent; }

  Epoch start() {
    running.insert(++issued);
    return getLatest();
  }
  void finish(Epoch operation) { running.erase(operation.time); }
  void commit() { groupEnds.push_back(issued); }

  Epoch getLatest() const { return {agent, issued}; }

  /// The last operation that a wait must see finish, if it may leave `pending`
  /// groups running.
  Epoch getAwaited(size_t pending) const {
    size_t count = groupEnds.size();
    return {agent, count > pending ? groupEnds[count - pending - 1] : 0};
  }

  bool hasFinishedThrough(Epoch operation) const {
    return running.empty() || *running.begin() > operation.time;
  }

private:
  Agent agent = 0;
  uint32_t issued = 0;
  std::set<uint32_t> running;
  std::vector<uint32_t> groupEnds;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_ORDERING_H
