// Conversions between PTX's floating-point formats and double.

#include "Numerics/Floats.h"

#include <algorithm>
#include <limits>

namespace fp8gemm::emulator {
namespace {

/// The magnitude bits of the largest finite number. The next is infinity, or
/// NaN in a format without one.
uint32_t getLargest(FloatFormat format) {
  unsigned nonFinite = format.hasInfinity ? 1U << format.fractionBits : 1;
  return format.getSignBit() - nonFinite - 1;
}

} // namespace

FloatFormat FloatFormat::get(Type::Kind kind) {
  switch (kind) {
  case Type::F16:
    return {5, 10};
  case Type::BF16:
    return {8, 7};
  case Type::E4M3:
    return {4, 3, /*hasInfinity=*/false};
  case Type::E5M2:
    return {5, 2};
  default:
    return {8, 23};
  }
}

int FloatFormat::getExponent(double value) const {
  return value == 0 ? getMinExponent()
                    : std::max(std::ilogb(value), getMinExponent());
}

double FloatFormat::flush(double value) const {
  bool isTiny = std::abs(value) < std::ldexp(1.0, getMinExponent());
  return isTiny ? std::copysign(0.0, value) : value;
}

double roundToInteger(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::TowardZero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  default:
    return std::nearbyint(value);
  }
}

double decodeFloat(uint64_t bits, FloatFormat format) {
  uint32_t magnitude = bits & (format.getSignBit() - 1);
  double sign = bits & format.getSignBit() ? -1 : 1;
  if (format.hasInfinity && magnitude == getLargest(format) + 1)
    return sign * std::numeric_limits<double>::infinity();
  if (magnitude > getLargest(format))
    return std::numeric_limits<double>::quiet_NaN();
  // What is left of the exponent field after this is the leading one.
  int steps = std::max<int>(magnitude >> format.fractionBits, 1) - 1;
  uint32_t significand = magnitude - (steps << format.fractionBits);
  return sign * std::ldexp(significand, steps + format.getMinExponent() -
                                            format.fractionBits);
}

uint32_t encodeFloat(double value, FloatFormat format, Rounding rounding,
                     bool saturate) {
  if (std::isnan(value))
    return format.getSignBit() - 1;
  uint32_t sign = std::signbit(value) ? format.getSignBit() : 0;
  uint32_t largest = getLargest(format);
  if (std::isinf(value))
    return sign | (saturate ? largest : largest + 1);

  // The leading one of the significand carries into the exponent field.
  int exponent = format.getExponent(value);
  double significand = std::abs(roundToInteger(
      std::ldexp(value, format.fractionBits - exponent), rounding));
  uint64_t steps = exponent - format.getMinExponent();
  uint64_t magnitude =
      (steps << format.fractionBits) + static_cast<uint64_t>(significand);

  bool staysFinite = saturate || rounding == Rounding::TowardZero ||
                     rounding == (sign ? Rounding::Up : Rounding::Down);
  return sign |
         std::min<uint64_t>(magnitude, staysFinite ? largest : largest + 1);
}

double addRoundingToOdd(double a, double b) {
  // Knuth's two-sum gives the rounding error exactly.
  double sum = a + b;
  double partOfB = sum - a;
  double error = (a - (sum - partOfB)) + (b - partOfB);
  if (!std::isfinite(sum) || error == 0 || (bitCast<uint64_t>(sum) & 1))
    return sum;
  return std::nextafter(sum, error * std::numeric_limits<double>::infinity());
}

} // namespace fp8gemm::emulator
