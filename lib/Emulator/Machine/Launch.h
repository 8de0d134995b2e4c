// One launch of a kernel: what all of its CTAs have in common.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_LAUNCH_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_LAUNCH_H

#include "Machine/GlobalMemory.h"
#include "Machine/Interrupt.h"
#include "Machine/Program.h"
#include "Warnings.h"
#include "fp8gemm/Runtime/Device.h"

#include <random>
#include <utility>
#include <vector>

namespace fp8gemm::emulator {

/// The standard's distributions differ between libraries, and a seed must give
/// the same schedule everywhere.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  uint64_t pickBelow(uint64_t bound) { return engine() % bound; }

  template <typename T>
  void shuffle(std::vector<T> &items) {
    for (size_t count = items.size(); count > 1; --count)
      std::swap(items[count - 1], items[pickBelow(count)]);
  }

private:
  std::mt19937_64 engine;
};

class Launch {
public:
  /// Refuses what the driver would.
  Launch(const Program &program, unsigned dynamicSharedBytes,
         const runtime::LaunchConfig &config, Warnings &warnings);

  /// Runs the clusters one after another, in an order that `seed` chooses.
  void run(uint64_t seed) const;

  const Program &program;
  Warnings &warnings;
  const unsigned gridSize;
  const unsigned blockSize;
  const uint64_t sharedEnd;
  /// What each thread has before any `setmaxnreg`.
  unsigned registersPerThread = 0;
  const GlobalMemory global;
  std::vector<uint8_t> parameters;
  const InterruptWatch interrupts;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_LAUNCH_H
