// Conversions between FP64 and the narrower floating-point types.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_FLOATFORMAT_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_FLOATFORMAT_H

#include <cstdint>

namespace fp8gemm::tools {

struct FloatFormat {
  int exponentBits;
  int mantissaBits;
  /// E4M3FN has none, and spends its top exponent on numbers.
  bool hasInfinity;

  /// `type` is any Fp8gemmElementType of float but E8M0.
  static const FloatFormat &get(int32_t type);

  double decode(uint32_t bits) const;
  /// To nearest, ties to even. Overflow gives infinity, or NaN for lack of one.
  uint32_t encode(double value) const;
  double round(double value) const { return decode(encode(value)); }
  /// To the next number down, for a `direction` of -1, or up, for 1.
  double roundToward(double value, int direction) const;

  double getMax() const { return decode(getMaxBits()); }
  /// The exponent that `value` is stored with. Subnormals share the smallest.
  int getExponent(double value) const;
  /// The most that rounding moves a number of this size: half a step.
  double getRoundingError(double value) const;

private:
  int getMinExponent() const { return 2 - (1 << (exponentBits - 1)); }
  uint32_t getSignBit() const { return 1U << (exponentBits + mantissaBits); }
  uint32_t getMaxBits() const;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_FLOATFORMAT_H
