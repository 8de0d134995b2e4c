// The arithmetic of Hopper's FP8 tensor cores, bit for bit.

#ifndef FP8GEMM_LIB_EMULATOR_NUMERICS_TENSORCORE_H
#define FP8GEMM_LIB_EMULATOR_NUMERICS_TENSORCORE_H

#include "PTX/Type.h"

#include <array>
#include <cstdint>

namespace fp8gemm::emulator {

/// The shape of one warp's part of an FP8 WGMMA.
constexpr unsigned kMmaRows = 16;
constexpr unsigned kMmaDepth = 32;
constexpr unsigned kMaxMmaColumns = 256;

using Fp8Row = std::array<uint8_t, kMmaDepth>;

struct MmaTile {
  Type::Kind aKind = Type::E4M3;
  Type::Kind bKind = Type::E4M3;
  /// A multiple of 8.
  unsigned columns = 0;
  std::array<Fp8Row, kMmaRows> a;
  std::array<Fp8Row, kMaxMmaColumns> b;
  std::array<std::array<float, kMaxMmaColumns>, kMmaRows> d;
};

/// Adds `a` times the transpose of `b` to `d`, by the model of MMA-Sim (arXiv
/// 2511.10909). Each output has 33 terms: the exact products, and its old
/// value. A product's exponent is the sum of its factors', and zeros have none.
/// The terms are truncated to 13 fractional bits at the largest exponent and
/// added, and the sum is truncated to 13 fractional bits at its own.
void multiplyAccumulate(MmaTile &tile);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_NUMERICS_TENSORCORE_H
