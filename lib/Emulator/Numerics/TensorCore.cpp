// The arithmetic of Hopper's FP8 tensor cores, bit for bit.

#include "Numerics/TensorCore.h"

#include "Numerics/Floats.h"

#include <algorithm>
#include <cmath>

// Nearly all of the emulator's time is spent here. Every operation in the
// vector loops is exact, so the clones agree.
#if defined(__x86_64__) && defined(__GLIBC__)
#define FP8GEMM_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define FP8GEMM_VECTORIZED
#endif

namespace fp8gemm::emulator {
namespace {

constexpr int kKeptBits = 13;
constexpr int kF32FractionBits = 23;
constexpr int kF32Bias = 127;
constexpr int kF32MinExponent = -126;
/// Makes a product with zero lose every comparison of exponents.
constexpr int16_t kNoExponent = -1000;

/// An infinity or NaN counts as zero here. `propagateNonFinite` sees to those.
struct Factor {
  float value = 0;
  int16_t exponent = kNoExponent;
  bool isFinite = true;
};
using FactorTable = std::array<Factor, 256>;

FactorTable makeFactorTable(Type::Kind kind) {
  FloatFormat format = FloatFormat::get(kind);
  FactorTable table;
  for (unsigned bits = 0; bits < table.size(); ++bits) {
    double value = decodeFloat(bits, format);
    if (!std::isfinite(value))
      table[bits].isFinite = false;
    else if (value != 0)
      table[bits] = {static_cast<float>(value),
                     static_cast<int16_t>(format.getExponent(value))};
  }
  return table;
}

const FactorTable &getFactorTable(Type::Kind kind) {
  static const FactorTable e4m3 = makeFactorTable(Type::E4M3);
  static const FactorTable e5m2 = makeFactorTable(Type::E5M2);
  return kind == Type::E4M3 ? e4m3 : e5m2;
}

/// B, transposed so that the loops below run along a row of the result.
struct Columns {
  /// Keeps the rows of these arrays out of each other's cache sets.
  static constexpr unsigned kPitch = kMaxMmaColumns + 16;

  unsigned count;
  float values[kMmaDepth][kPitch];
  int16_t exponents[kMmaDepth][kPitch];
};

float getPowerOfTwo(int exponent) {
  return bitCast<float>((exponent + kF32Bias) << kF32FractionBits);
}

/// Two factors, since the power may lie outside the range of a float.
float scaleByPowerOfTwo(float value, int exponent) {
  int half = exponent / 2;
  return value * getPowerOfTwo(half) * getPowerOfTwo(exponent - half);
}

/// Leaves an infinite or NaN `d` as it is.
FP8GEMM_VECTORIZED void accumulateRow(const Factor *a, unsigned depth,
                                      const unsigned *nonZeros,
                                      const Columns &b, float *d) {
  unsigned count = b.count;
  int16_t largest[kMaxMmaColumns];
  for (unsigned n = 0; n < count; ++n) {
    int field = (bitCast<uint32_t>(d[n]) >> kF32FractionBits) & 0xff;
    largest[n] = std::max(field - kF32Bias, kF32MinExponent);
  }
  for (unsigned i = 0; i < depth; ++i) {
    const int16_t *exponents = b.exponents[nonZeros[i]];
    int16_t exponent = a[nonZeros[i]].exponent;
    for (unsigned n = 0; n < count; ++n)
      largest[n] = std::max<int16_t>(largest[n], exponents[n] + exponent);
  }

  // Scaled so that its last kept bit is 1, a term is truncated by a cast. The
  // scale is clamped only where all the products are zero.
  float scales[kMaxMmaColumns];
  int32_t sums[kMaxMmaColumns];
  for (unsigned n = 0; n < count; ++n) {
    int shift = kKeptBits - largest[n];
    scales[n] = getPowerOfTwo(std::min(shift, kF32Bias));
    float old = largest[n] > kF32Bias ? 0 : d[n];
    sums[n] = static_cast<int32_t>(scaleByPowerOfTwo(old, shift));
  }
  for (unsigned i = 0; i < depth; ++i) {
    const float *values = b.values[nonZeros[i]];
    float value = a[nonZeros[i]].value;
    for (unsigned n = 0; n < count; ++n)
      sums[n] += static_cast<int32_t>(value * values[n] * scales[n]);
  }

  for (unsigned n = 0; n < count; ++n) {
    uint32_t exact = bitCast<uint32_t>(static_cast<float>(sums[n]));
    float kept = toFloat(exact & ~lowBits(kF32FractionBits - kKeptBits));
    float sum = scaleByPowerOfTwo(kept, largest[n] - kKeptBits);
    d[n] = largest[n] > kF32Bias ? d[n] : sum;
  }
}

/// Where a factor is infinite or NaN so is the result, as IEEE 754 has it.
float propagateNonFinite(const MmaTile &tile, unsigned m, unsigned n) {
  const FactorTable &aTable = getFactorTable(tile.aKind);
  const FactorTable &bTable = getFactorTable(tile.bKind);
  double sum = tile.d[m][n];
  for (unsigned k = 0; k < kMmaDepth && !std::isnan(sum); ++k)
    if (!aTable[tile.a[m][k]].isFinite || !bTable[tile.b[n][k]].isFinite)
      sum += decodeFloat(tile.a[m][k], FloatFormat::get(tile.aKind)) *
             decodeFloat(tile.b[n][k], FloatFormat::get(tile.bKind));
  return static_cast<float>(sum);
}

} // namespace

void multiplyAccumulate(MmaTile &tile) {
  const FactorTable &aTable = getFactorTable(tile.aKind);
  const FactorTable &bTable = getFactorTable(tile.bKind);

  Columns b;
  b.count = tile.columns;
  std::array<bool, kMaxMmaColumns> isColumnFinite;
  for (unsigned n = 0; n < tile.columns; ++n) {
    bool isFinite = true;
    for (unsigned k = 0; k < kMmaDepth; ++k) {
      Factor factor = bTable[tile.b[n][k]];
      b.values[k][n] = factor.value;
      b.exponents[k][n] = factor.exponent;
      isFinite &= factor.isFinite;
    }
    isColumnFinite[n] = isFinite;
  }

  for (unsigned m = 0; m < kMmaRows; ++m) {
    // Tiles are padded with zeros, which are worth skipping.
    std::array<Factor, kMmaDepth> a;
    std::array<unsigned, kMmaDepth> nonZeros;
    unsigned depth = 0;
    bool isRowFinite = true;
    for (unsigned k = 0; k < kMmaDepth; ++k) {
      a[k] = aTable[tile.a[m][k]];
      isRowFinite &= a[k].isFinite;
      if (a[k].value != 0)
        nonZeros[depth++] = k;
    }
    accumulateRow(a.data(), depth, nonZeros.data(), b, tile.d[m].data());
    for (unsigned n = 0; n < tile.columns; ++n)
      if (!isRowFinite || !isColumnFinite[n])
        tile.d[m][n] = propagateNonFinite(tile, m, n);
  }
}

} // namespace fp8gemm::emulator
