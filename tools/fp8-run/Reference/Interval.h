// The values that a correct kernel might have at some point of its work.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_INTERVAL_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_INTERVAL_H

#include <algorithm>
#include <cmath>

namespace fp8gemm::tools {

/// It starts empty.
struct Interval {
  double low = INFINITY;
  double high = -INFINITY;
  bool mayBeNan = false;

  static Interval around(double value, double radius = 0) {
    Interval interval;
    interval.include(std::isfinite(value) ? value - radius : value);
    interval.include(std::isfinite(value) ? value + radius : value);
    return interval;
  }

  void include(double value) {
    mayBeNan |= std::isnan(value);
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }

  bool hasNumbers() const { return low <= high; }
  bool isFinite() const {
    return !mayBeNan && std::isfinite(low) && std::isfinite(high);
  }
  bool contains(double value) const {
    return std::isnan(value) ? mayBeNan : low <= value && value <= high;
  }

  /// How far it reaches from `value`.
  double getRadius(double value) const {
    return std::max(high - value, value - low);
  }

  /// Its image under a function that never falls.
  template <typename Function>
  Interval map(const Function &function) const {
    Interval image;
    image.mayBeNan = mayBeNan;
    if (hasNumbers()) {
      image.include(function(low));
      image.include(function(high));
    }
    return image;
  }
};

/// What is known of one value.
struct Expectation {
  /// In FP64.
  double value = 0;
  /// Where it must lie.
  Interval bound;
  /// Where it lies if the accumulators have only their typical error.
  Interval typical;

  static Expectation exactly(double value) {
    return {value, Interval::around(value), Interval::around(value)};
  }
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_INTERVAL_H
