// Conversions between PTX's floating-point formats and double.

#ifndef FP8GEMM_LIB_EMULATOR_NUMERICS_FLOATS_H
#define FP8GEMM_LIB_EMULATOR_NUMERICS_FLOATS_H

#include "PTX/Type.h"

#include <cmath>
#include <cstdint>
#include <cstring>

namespace fp8gemm::emulator {

template <typename To, typename From>
To bitCast(const From &from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(To));
  return to;
}

/// Every FP32 operation of the GPU gives this NaN. Hosts differ.
constexpr uint32_t kCanonicalNan = 0x7fffffff;

inline float toFloat(uint64_t bits) {
  return bitCast<float>(static_cast<uint32_t>(bits));
}
inline uint32_t toBits(float value) {
  return std::isnan(value) ? kCanonicalNan : bitCast<uint32_t>(value);
}

struct FloatFormat {
  int exponentBits;
  int fractionBits;
  /// E4M3 spends its top exponent on numbers, and has one NaN of each sign.
  bool hasInfinity = true;

  static FloatFormat get(Type::Kind kind);

  int getMinExponent() const { return 2 - (1 << (exponentBits - 1)); }
  uint32_t getSignBit() const { return 1U << (exponentBits + fractionBits); }

  /// The exponent that `value` is stored with: subnormals have the least.
  int getExponent(double value) const;
  /// Turns a subnormal into a zero of the same sign.
  double flush(double value) const;
};

enum class Rounding { NearestEven, TowardZero, Down, Up };

double roundToInteger(double value, Rounding rounding);

/// Bits above the format's are ignored.
double decodeFloat(uint64_t bits, FloatFormat format);
/// With `saturate`, whatever is too large becomes the largest finite number.
uint32_t encodeFloat(double value, FloatFormat format,
                     Rounding rounding = Rounding::NearestEven,
                     bool saturate = false);

/// The sum, with its last bit set if it is inexact, so that rounding it again
/// to a narrower format gives what rounding the exact sum would.
double addRoundingToOdd(double a, double b);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_NUMERICS_FLOATS_H
