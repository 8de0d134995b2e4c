// The form in which a matmul takes 4-bit weights, which docs/formats.md draws.
// The tools read this too, so it includes nothing of MLIR.

#ifndef FP8GEMM_SUPPORT_PACKEDLAYOUT_H
#define FP8GEMM_SUPPORT_PACKEDLAYOUT_H

#include <cstdint>

namespace mlir::fp8gemm::packed {

/// People save packed weights, so any change to this file needs a new version.
constexpr int64_t kVersion = 1;

constexpr int64_t kWeightsPerWord = 8;
/// Weights change places only within a group, which is one WGMMA deep.
constexpr int64_t kGroupSize = 32;
constexpr int64_t kWordsPerGroup = kGroupSize / kWeightsPerWord;

// A word holds what one thread gives WGMMA of one row of a group: two registers
// of four FP8 values each. Word q has columns 4q to 4q + 3, and those 16 on.

constexpr int64_t kWeightsPerRegister = 4;

/// The column, within its group, of weight `index` of a word.
constexpr int64_t getColumn(int64_t word, int64_t index) {
  return index / kWeightsPerRegister * (kGroupSize / 2) +
         word * kWeightsPerRegister + index % kWeightsPerRegister;
}

/// A weight's low three bits are those of nibble `index`, where `prmt` takes
/// them for the number of a byte. Its sign already lies in its own byte: at the
/// top for the first register, and four bits lower for the second.
constexpr int64_t getSignBit(int64_t index) {
  return index % kWeightsPerRegister * 8 +
         (index < kWeightsPerRegister ? 7 : 3);
}
constexpr uint32_t kLowBits = 0x77777777;

// MXFP4 becomes E5M2, with each group's scale folded in. For each four groups,
// a word of `b_scales` holds the exponent field that 0.5 gets in each. Above
// those, it holds the upper bits of an FP32 scale for the whole row.

constexpr int64_t kGroupsPerScaleWord = 4;
constexpr int64_t kExponentBits = 5;
/// 0.5 must stay a normal number, and 6 finite.
constexpr int64_t kLeastExponent = 1, kGreatestExponent = 27;
constexpr uint32_t kRowScaleBits = 0xfff00000;

} // namespace mlir::fp8gemm::packed

#endif // FP8GEMM_SUPPORT_PACKEDLAYOUT_H
