// The arithmetic that packs 4-bit weights, and that reads one back.

#include "fp8gemm/Support/Packing.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::fp8gemm::packed {

constexpr int64_t kNibble = 4, kSign = 8;
/// Of FP32 and E8M0, and of E5M2.
constexpr int64_t kWideBias = 127, kNarrowBias = 15;
constexpr int64_t kFractionBits = 23, kNanExponent = 255;

SmallVector<Value> packGroup(Emitter &emitter, ValueRange words,
                             bool isOffset) {
  SmallVector<Value> result;
  for (int64_t position = 0; position < kWordsPerGroup; ++position) {
    Int word = emitter.i32(0);
    for (int64_t index = 0; index < kWeightsPerWord; ++index) {
      int64_t column = getColumn(position, index);
      Int nibble = emitter.of(words[column / kWeightsPerWord]) >>
                   column % kWeightsPerWord * kNibble;
      word = word | (nibble & (kSign - 1)) << index * kNibble;
      word = word | ((nibble >> 3) & 1) << getSignBit(index);
    }
    result.push_back(word ^ (isOffset ? static_cast<int32_t>(~kLowBits) : 0));
  }
  return result;
}

/// In E5M2, the greatest group's weights are 2^13 times their E2M1 values. The
/// row's scale takes that back.
constexpr int64_t kGain = kGreatestExponent - kNarrowBias + 1;

SmallVector<Value> getEmptyRange(Emitter &emitter) {
  // No lower, so that the row's scale is a normal number.
  return {emitter.i32(kNanExponent), emitter.i32(kGain + 1)};
}

SmallVector<Value> widenRange(Emitter &emitter, ValueRange range,
                              ValueRange words, Value exponent) {
  Int any = emitter.i32(0), own = emitter.of(exponent);
  for (Value word : words)
    any = any | emitter.of(word);
  // Writers give a group of zeros all sorts of scales.
  Int isNonzero = (any & kLowBits) != 0;
  Int matters = isNonzero | (own == kNanExponent);
  Int least = emitter.of(range[0]), greatest = emitter.of(range[1]);
  Int lower = least.min(own).where(matters, least);
  return {lower, greatest.max(own).where(matters, greatest)};
}

Value packExponents(Emitter &emitter, ValueRange range, ValueRange exponents) {
  constexpr int64_t kNan = 0x7fc00000;
  Int greatest = emitter.of(range[1]);
  Int isExact =
      greatest - emitter.of(range[0]) <= kGreatestExponent - kLeastExponent;
  isExact = isExact & (greatest != kNanExponent);
  Int word = ((greatest - kGain) << kFractionBits).where(isExact, kNan);
  int64_t shift = 0;
  for (Value exponent : exponents) {
    Int field = emitter.of(exponent) - greatest + kGreatestExponent;
    word = word | field.clamp(kLeastExponent, kGreatestExponent) << shift;
    shift += kExponentBits;
  }
  return word;
}

Int getExponent(Int word, Int group) {
  return (word >> group * kExponentBits) & ((1 << kExponentBits) - 1);
}

Value getRowScale(Emitter &emitter, Value words) {
  Value mask =
      createScalarOrSplatConstant(emitter, emitter.getLoc(), words.getType(),
                                  APInt(/*numBits=*/32, kRowScaleBits));
  Type type = emitter.getF32Type();
  if (auto vector = dyn_cast<VectorType>(words.getType()))
    type = vector.clone(type);
  return arith::BitcastOp::create(emitter, type,
                                  arith::AndIOp::create(emitter, words, mask));
}

Int locateWord(Int column) {
  Int first = column / kGroupSize * kWordsPerGroup;
  return first + column / kWeightsPerRegister % kWordsPerGroup;
}

Value unpackWeight(Emitter &emitter, Int word, Value scaleWord, Int column) {
  Int byte = column % kWeightsPerRegister;
  Int half = column / (kGroupSize / 2) % 2;
  Int index = half * kWeightsPerRegister + byte;
  Int low = (word >> index * kNibble) & (kSign - 1);
  Int signBit = byte * CHAR_BIT + getSignBit(0);
  Int sign = (word >> (signBit - half * kNibble)) & 1;
  auto toFloat = [&](Int integer) -> Value {
    return arith::SIToFPOp::create(emitter, emitter.getF32Type(), integer);
  };
  if (!scaleWord)
    return toFloat(low - sign * kSign);

  // Each nibble is an E2M1 magnitude, in halves.
  constexpr auto kHalves = static_cast<int32_t>(0xC8643210);
  Int halves = (emitter.i32(kHalves) >> low * kNibble) & 0xf;
  Int exponent = getExponent(emitter.of(scaleWord),
                             column / kGroupSize % kGroupsPerScaleWord);
  Int unit = (exponent + (kWideBias - kNarrowBias)) << kFractionBits;
  Value signedUnit = arith::BitcastOp::create(emitter, emitter.getF32Type(),
                                              unit | sign << 31);
  return arith::MulFOp::create(emitter, toFloat(halves), signedUnit);
}

} // namespace mlir::fp8gemm::packed
