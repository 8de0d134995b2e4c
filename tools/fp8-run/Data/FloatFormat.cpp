// One encoder and one decoder for all the formats. They share no code with the
// emulator, whose results they judge.

#include "Data/FloatFormat.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fp8gemm::tools {

const FloatFormat &FloatFormat::get(int32_t type) {
  // Indexed by Fp8gemmElementType.
  static constexpr std::array<FloatFormat, 5> kFormats = {{{4, 3, false},
                                                           {5, 2, true},
                                                           {8, 7, true},
                                                           {5, 10, true},
                                                           {8, 23, true}}};
  return kFormats.at(type);
}

uint32_t FloatFormat::getMaxBits() const {
  uint32_t specials = hasInfinity ? 1U << mantissaBits : 1;
  return getSignBit() - specials - 1;
}

int FloatFormat::getExponent(double value) const {
  return std::max(std::ilogb(value), getMinExponent());
}

double FloatFormat::getRoundingError(double value) const {
  return std::ldexp(0.5, getExponent(value) - mantissaBits);
}

double FloatFormat::roundToward(double value, int direction) const {
  if (!std::isfinite(value))
    return round(value);
  double step = 2 * getRoundingError(value);
  double stepped = direction * std::ceil(direction * value / step) * step;
  if (std::abs(stepped) <= getMax())
    return stepped;
  return direction * value > 0 ? round(stepped)
                               : std::copysign(getMax(), value);
}

// Below the sign, the bits count representable numbers up from zero: each
// exponent above the smallest adds 2^mantissaBits to the significand.

double FloatFormat::decode(uint32_t bits) const {
  double sign = bits & getSignBit() ? -1 : 1;
  uint32_t count = bits & (getSignBit() - 1);
  if (count > getMaxBits())
    return hasInfinity && count == getMaxBits() + 1 ? sign * INFINITY : NAN;
  int above = std::max(static_cast<int>(count >> mantissaBits) - 1, 0);
  uint32_t significand = count - (above << mantissaBits);
  return sign *
         std::ldexp(significand, getMinExponent() + above - mantissaBits);
}

uint32_t FloatFormat::encode(double value) const {
  if (std::isnan(value))
    return getSignBit() - 1;
  double count = getMaxBits() + 1;
  if (std::isfinite(value)) {
    int exponent = getExponent(value);
    double significand =
        std::rint(std::ldexp(std::abs(value), mantissaBits - exponent));
    int64_t above = exponent - getMinExponent();
    count = std::min(count, (above << mantissaBits) + significand);
  }
  return (std::signbit(value) ? getSignBit() : 0) |
         static_cast<uint32_t>(count);
}

} // namespace fp8gemm::tools
