// Logic, shifts and bit fields.

#include "Instructions/Decoder.h"

#include <algorithm>
#include <functional>

namespace fp8gemm::emulator {
namespace {

template <unsigned Arity, typename Op>
Action decodeLogic(Statement &s) {
  s.takeType();
  return takeLanewise<Arity>(s, Op());
}

Action decodeTruthTable(Statement &s) {
  s.takeType();
  return takeLanewise<4>(s, [](uint64_t a, uint64_t b, uint64_t c,
                               uint64_t table) {
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      if (table >> row & 1)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  });
}

// A shift by the width or more moves every bit out.
uint64_t shiftLeft(uint64_t value, uint32_t amount) {
  return amount < 64 ? value << amount : 0;
}

uint64_t shiftRight(Type type, uint64_t value, uint32_t amount) {
  value = type.extend(value);
  if (type.isSigned())
    return static_cast<int64_t>(value) >> std::min(amount, 63U);
  return amount < 64 ? value >> amount : 0;
}

Action decodeShiftLeft(Statement &s) {
  s.takeType();
  return takeLanewise<2>(
      s, [](uint64_t a, uint64_t b) { return shiftLeft(a, b); });
}

Action decodeShiftRight(Statement &s) {
  Type type = s.takeType();
  return takeLanewise<2>(
      s, [type](uint64_t a, uint64_t b) { return shiftRight(type, a, b); });
}

uint64_t concatenate(uint32_t low, uint32_t high) {
  return uint64_t{high} << 32 | low;
}

Action decodeFunnelShift(Statement &s) {
  bool isLeft = s.takeOneOf({"l", "r"}) == 0;
  bool wraps = s.takeOneOf({"wrap", "clamp"}) == 0;
  s.takeType();
  return takeLanewise<3>(s, [=](uint32_t low, uint32_t high, uint32_t amount) {
    amount = wraps ? amount % 32 : std::min(amount, 32U);
    return concatenate(low, high) >> (isLeft ? 32 - amount : amount);
  });
}

Action decodePermute(Statement &s) {
  s.takeType();
  return takeLanewise<3>(s, [](uint32_t low, uint32_t high, uint32_t control) {
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; ++i, control >>= 4) {
      uint64_t byte = concatenate(low, high) >> (control & 7) * 8 & 0xff;
      if (control & 8)
        byte = byte & 0x80 ? 0xff : 0;
      result |= byte << i * 8;
    }
    return result;
  });
}

Action decodeExtractField(Statement &s) {
  Type type = s.takeType();
  return takeLanewise<3>(
      s, [type](uint64_t a, uint8_t position, uint8_t length) -> uint64_t {
        if (length == 0)
          return 0;
        Type field{type.kind, std::min(length, type.bits)};
        return field.extend(shiftRight(type, a, position));
      });
}

Action decodeInsertField(Statement &s) {
  s.takeType();
  return takeLanewise<4>(
      s, [](uint64_t field, uint64_t base, uint8_t position, uint8_t length) {
        uint64_t mask = shiftLeft(lowBits(length), position);
        return (base & ~mask) | (shiftLeft(field, position) & mask);
      });
}

unsigned countLeadingZeros(Type type, uint64_t value) {
  value &= lowBits(type.bits);
  return value == 0 ? type.bits : __builtin_clzll(value) - (64 - type.bits);
}

Action decodeCountLeadingZeros(Statement &s) {
  Type type = s.takeType();
  return takeLanewise<1>(
      s, [type](uint64_t a) { return countLeadingZeros(type, a); });
}

Action decodeFindHighestBit(Statement &s) {
  bool fromTop = s.accept("shiftamt");
  Type type = s.takeType();
  return takeLanewise<1>(s, [=](uint64_t a) {
    unsigned zeros = countLeadingZeros(type, type.isLess(a, 0) ? ~a : a);
    if (zeros == type.bits)
      return UINT32_MAX;
    return fromTop ? zeros : type.bits - 1 - zeros;
  });
}

Action decodeCountOnes(Statement &s) {
  Type type = s.takeType();
  return takeLanewise<1>(
      s, [type](uint64_t a) { return __builtin_popcountll(type.extend(a)); });
}

Action decodeReverse(Statement &s) {
  Type type = s.takeType();
  return takeLanewise<1>(s, [type](uint64_t a) {
    uint64_t result = 0;
    for (unsigned i = 0; i < type.bits; ++i)
      result = result << 1 | (a >> i & 1);
    return result;
  });
}

} // namespace

void addBitInstructions(DecoderTable &table) {
  table.general.insert({
      {"and", decodeLogic<2, std::bit_and<>>},
      {"or", decodeLogic<2, std::bit_or<>>},
      {"xor", decodeLogic<2, std::bit_xor<>>},
      {"not", decodeLogic<1, std::bit_not<>>},
      {"lop3", decodeTruthTable},
      {"shl", decodeShiftLeft},
      {"shr", decodeShiftRight},
      {"shf", decodeFunnelShift},
      {"prmt", decodePermute},
      {"bfe", decodeExtractField},
      {"bfi", decodeInsertField},
      {"clz", decodeCountLeadingZeros},
      {"bfind", decodeFindHighestBit},
      {"popc", decodeCountOnes},
      {"brev", decodeReverse},
  });
}

} // namespace fp8gemm::emulator
