// The definition of quantisation, in FP32 as kernels must follow it.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_QUANTIZER_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_QUANTIZER_H

#include "Data/FloatFormat.h"
#include "Reference/Interval.h"
#include "fp8gemm/Runtime/Problem.h"

#include <algorithm>
#include <cmath>

namespace fp8gemm::tools {

/// Neither a scale nor an FP8 number ever falls as what it is made from grows.
struct Quantizer {
  const runtime::QuantizedResult &result;
  const FloatFormat &format;

  /// `amax` is the block's largest finite magnitude.
  double getScale(double amax) const {
    float scale = static_cast<float>(std::max(amax, result.minAmax)) /
                  static_cast<float>(format.getMax());
    if (!result.powerOfTwo || std::isinf(scale))
      return scale;
    double below = std::ldexp(1, std::ilogb(scale));
    return below == scale ? below : 2 * below;
  }

  /// Those that a block within these bounds may get.
  Interval getScales(const std::vector<Expectation> &block) const {
    Interval amax = Interval::around(0);
    for (const Expectation &element : block) {
      const Interval &bound = element.bound;
      if (bound.isFinite())
        amax.low = std::max({amax.low, bound.low, -bound.high});
      if (bound.low < INFINITY && bound.high > -INFINITY)
        amax.high = std::max({amax.high, bound.high, -bound.low});
    }
    return amax.map([&](double value) { return getScale(value); });
  }

  /// For a finite value. The others become NaN.
  double quantize(double value, double scale) const {
    double scaled = static_cast<float>(value) * (1 / static_cast<float>(scale));
    return format.round(std::clamp(scaled, -format.getMax(), format.getMax()));
  }
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_QUANTIZER_H
