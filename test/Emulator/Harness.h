// Runs small PTX kernels on the emulator, for the tests.

#ifndef FP8GEMM_TEST_EMULATOR_HARNESS_H
#define FP8GEMM_TEST_EMULATOR_HARNESS_H

#include "fp8gemm/Emulator/Emulator.h"

#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

namespace fp8gemm::emulator {

using runtime::TensorMapSpec;
using Words = std::vector<uint32_t>;

/// The text of a file in `Inputs`.
std::string readInput(const std::string &name);

template <typename T>
uint64_t getAddress(const std::vector<T> &buffer) {
  return reinterpret_cast<uint64_t>(buffer.data());
}

/// A launch of the entry `test`. Parameters are in the order they are added.
class TestLaunch {
public:
  template <typename T>
  void addValue(const T &value) {
    static_assert(sizeof(T) <= sizeof(runtime::TensorMap));
    std::memcpy(parameters.emplace_back().bytes.data(), &value, sizeof(T));
  }

  template <typename T>
  void allow(const std::vector<T> &buffer, bool writable) {
    ranges.push_back({getAddress(buffer), buffer.size() * sizeof(T), writable});
  }

  void addMap(const TensorMapSpec &spec);

  /// Returns the emulator's report, which is empty if it found no fault.
  std::string run(const std::string &ptx);

  unsigned gridSize = 1;
  unsigned blockSize = 1;
  unsigned sharedBytes = 4096;
  uint64_t seed = 0;
  bool strict = true;
  std::vector<runtime::MemoryRange> ranges;

private:
  std::vector<runtime::TensorMap> parameters;
};

/// Wraps `body` in a kernel whose first parameter is the address `out`. It has:
/// - `tid`, `lane` and `warp`; `smem` and its address `base`;
/// - scratch: predicates `p`, `q`; 16-bit `h`; 32-bit `a` to `d`; 64-bit `x`,
/// `y`.
std::string makeKernel(const std::string &body,
                       const std::string &moreParameters = "",
                       const std::string &directives = "");

struct Outcome {
  /// The final `d` of each thread.
  Words values;
  std::string report;
};

/// Runs `body` in one cluster.
Outcome runThreads(const std::string &body, unsigned blockSize,
                   uint64_t seed = 0, unsigned clusterSize = 1);

/// Enough to reach very different schedules.
constexpr uint64_t kSeedCount = 12;

/// Expects thread `i` to end with `getExpected(i)` in `d`, under every seed.
template <typename Fn>
void expectThreads(const std::string &body, unsigned blockSize, Fn getExpected,
                   unsigned clusterSize = 1) {
  Words expected;
  for (unsigned thread = 0; thread < blockSize * clusterSize; ++thread)
    expected.push_back(getExpected(thread));
  for (uint64_t seed = 0; seed < kSeedCount; ++seed) {
    Outcome outcome = runThreads(body, blockSize, seed, clusterSize);
    ASSERT_EQ(outcome.report, "") << body;
    ASSERT_EQ(outcome.values, expected) << body;
  }
}

testing::AssertionResult mentions(const std::string &report,
                                  const std::string &text);

/// Expects a report that mentions `text`, under every seed.
void expectReport(const std::string &body, unsigned blockSize,
                  const std::string &text, unsigned clusterSize = 1);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_TEST_EMULATOR_HARNESS_H
