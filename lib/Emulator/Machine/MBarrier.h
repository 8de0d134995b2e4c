// An mbarrier: phases that end when both arrivals and bytes are in.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_MBARRIER_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_MBARRIER_H

#include "Fault.h"
#include "Machine/Ordering.h"

#include <cstdlib>

namespace fp8gemm::emulator {

class MBarrier {
public:
  MBarrier(Agent agent, uint64_t count)
      : agent(agent), expectedArrivals(count), pendingArrivals(count) {
    if (count == 0 || count > kMaxCount)
      fail("mbarrier misuse: a count of ", count, " is out of range");
  }

  /// The number of phases that are complete.
  uint32_t getPhase() const { return phase; }
  /// What a successful wait learns.
  const VectorClock &getCompleted() const { return completed; }

  void expectArrival() { ++pendingArrivals; }
  /// Has those who wait for this phase learn that `epoch` is over.
  void publish(Epoch epoch) { arrived.include(epoch); }

  void arrive(uint32_t count, const VectorClock &past) {
    if (count > pendingArrivals)
      fail("mbarrier misuse: ", count, " more arrivals in ", describePhase());
    arrived.include(past);
    pendingArrivals -= count;
    advanceIfComplete();
  }

  /// The balance is negative while bytes have landed ahead of this call.
  void expectBytes(int64_t bytes) {
    pendingBytes += bytes;
    if (std::abs(pendingBytes) > kMaxCount)
      fail("mbarrier misuse: the byte count overflows in ", describePhase());
  }

  /// Returns the end of the phase that the bytes count toward.
  Epoch completeBytes(int64_t bytes) {
    Epoch end{agent, phase + 1};
    expectBytes(-bytes);
    advanceIfComplete();
    return end;
  }

  std::string describePhase() const {
    return concat("phase ", phase, ", which lacks ", pendingArrivals, " of ",
                  expectedArrivals, " arrivals and ", pendingBytes, " bytes");
  }

private:
  static constexpr uint32_t kMaxCount = (1 << 20) - 1;

  void advanceIfComplete() {
    if (pendingArrivals != 0 || pendingBytes != 0)
      return;
    pendingArrivals = expectedArrivals;
    arrived.include(Epoch{agent, ++phase});
    completed = arrived;
  }

  Agent agent;
  uint32_t expectedArrivals;
  uint32_t pendingArrivals;
  int64_t pendingBytes = 0;
  uint32_t phase = 0;
  VectorClock arrived;
  VectorClock completed;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_MBARRIER_H
