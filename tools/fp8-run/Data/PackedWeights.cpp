// Reads and draws packed weights. It shares only constants with the kernels,
// whose results it judges.

#include "Data/PackedWeights.h"

#include "Data/FloatFormat.h"

#include <array>
#include <cmath>

namespace fp8gemm::tools {

using namespace mlir::fp8gemm::packed;
using runtime::WeightFormat;

/// The exponent field with which E5M2 holds E2M1's values unchanged.
constexpr int kUnitExponent = 14;

double getPackedWeight(const runtime::ScaledOperand &operand,
                       const HostTensor &data, const HostTensor &scales,
                       Index at) {
  int64_t group = at.column / kGroupSize, place = 0;
  while (getColumn(place / kWeightsPerWord, place % kWeightsPerWord) !=
         at.column % kGroupSize)
    ++place;
  int64_t index = place % kWeightsPerWord;
  uint32_t word = data.getBits(
      {at.group, at.row, group * kWordsPerGroup + place / kWeightsPerWord});
  int low = static_cast<int>(word >> 4 * index & 7);
  bool isNegative = word >> getSignBit(index) & 1;

  Index block = {at.group, at.row, at.column / *operand.blockColumns};
  if (operand.packing == WeightFormat::Int4)
    return (isNegative ? low - 8 : low) * scales.get(block);
  constexpr std::array<double, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  uint32_t exponents = scales.getBits(block);
  int exponent = static_cast<int>(
      (exponents >> group % kGroupsPerScaleWord * kExponentBits) %
      (1 << kExponentBits));
  return std::ldexp(kMagnitudes[low], exponent - kUnitExponent) *
         (isNegative ? -1 : 1) *
         FloatFormat::get(FP8GEMM_TYPE_F32).decode(exponents & kRowScaleBits);
}

void generatePacked(const runtime::ScaledOperand &operand, HostTensor &data,
                    HostTensor &scales, bool exact, double gain,
                    Random random) {
  data.forEachIndex([&](Index at) { data.setBits(at, random.next()); });
  // Weights are then about as large as FP8 ones of the same kind of data.
  double greatest = gain * (exact ? 2 : 0.5);
  if (operand.packing == WeightFormat::Int4) {
    scales.forEachIndex([&](Index at) {
      double fraction = exact ? 1 : double(random.nextInteger(64, 127)) / 128;
      scales.set(at,
                 std::ldexp(greatest * fraction, random.nextInteger(-2, 0)));
    });
    return;
  }
  scales.forEachIndex([&](Index at) {
    int own = random.fork(at.group).fork(at.row).nextInteger(-1, 0);
    uint32_t word =
        at.column != 0
            ? scales.getBits({at.group, at.row, 0}) & kRowScaleBits
            : FloatFormat::get(FP8GEMM_TYPE_F32)
                  .encode(std::ldexp(greatest, own + kUnitExponent -
                                                   int{kGreatestExponent}));
    for (int64_t group = 0; group < kGroupsPerScaleWord; ++group)
      word |= (kGreatestExponent - random.nextInteger(0, 2))
              << group * kExponentBits;
    scales.setBits(at, word);
  });
}

} // namespace fp8gemm::tools
