// Random numbers that depend on a seed alone, not on threads or the standard
// library.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_RANDOM_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_RANDOM_H

#include <cmath>
#include <cstdint>

namespace fp8gemm::tools {

/// SplitMix64.
class Random {
public:
  explicit Random(uint64_t seed) : state(seed) {}

  /// An unrelated generator for each `key`. This one is unchanged.
  Random fork(uint64_t key) const {
    return Random(Random(Random(state).next() + key).next());
  }

  uint64_t next() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// From `min` to `max`, both included.
  int64_t nextInteger(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(next() % (max - min + 1));
  }

  /// From 0 to under 1.
  double nextFraction() { return double(next() >> 11) * 0x1p-53; }

  /// Standard normal, by the Box-Muller transform.
  float nextNormal() {
    uint64_t bits = next();
    float radius = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
    float turn = static_cast<float>(bits & 0xffffff) * 0x1p-24F;
    return std::sqrt(-2 * std::log(radius)) *
           std::cos(static_cast<float>(2 * M_PI) * turn);
  }

private:
  uint64_t state;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_RANDOM_H
