// Integer arithmetic. Results wrap when they are written to their register.

#include "Instructions/Decoder.h"

#include <functional>

namespace fp8gemm::emulator {
namespace {

Type takeIntegerType(Statement &s) {
  Type type = s.takeType();
  s.require(!type.isFloat());
  return type;
}

/// For operations whose low bits do not depend on width or sign.
template <unsigned Arity, typename Op>
Action decodeWrapping(Statement &s) {
  takeIntegerType(s);
  return takeLanewise<Arity>(s, Op());
}

uint64_t multiplyHigh(Type type, uint64_t a, uint64_t b) {
  auto widen = [type](uint64_t value) -> __uint128_t {
    uint64_t extended = type.extend(value);
    if (type.isSigned())
      return static_cast<int64_t>(extended);
    return extended;
  };
  return (widen(a) * widen(b)) >> type.bits;
}

/// `mul` is `mad` with nothing to add.
template <bool Adds>
Action decodeMultiply(Statement &s) {
  bool isHigh = s.takeOneOf({"hi", "lo", "wide"}) == 0;
  Type type = takeIntegerType(s);
  return takeLanewise<Adds ? 3 : 2>(
      s, [=](uint64_t a, uint64_t b, uint64_t c = 0) {
        return c + (isHigh ? multiplyHigh(type, a, b)
                           : type.extend(a) * type.extend(b));
      });
}

template <bool IsRemainder>
Action decodeDivide(Statement &s) {
  Type type = takeIntegerType(s);
  return takeLanewise<2>(s, [type](uint64_t a, uint64_t b) -> uint64_t {
    a = type.extend(a);
    b = type.extend(b);
    // The GPU does not trap. PTX leaves the result open.
    if (b == 0)
      return UINT64_MAX;
    if (!type.isSigned())
      return IsRemainder ? a % b : a / b;
    auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
    // The host would trap on the least integer over -1.
    if (y == -1)
      return IsRemainder ? 0 : -a;
    return IsRemainder ? x % y : x / y;
  });
}

template <bool IsMax>
Action decodeMinMax(Statement &s) {
  bool clampsToZero = s.accept("relu");
  Type type = takeIntegerType(s);
  return takeLanewise<2>(s, [=](uint64_t a, uint64_t b) {
    uint64_t result = type.isLess(a, b) == IsMax ? b : a;
    return clampsToZero && type.isLess(result, 0) ? 0 : result;
  });
}

Action decodeAbs(Statement &s) {
  Type type = takeIntegerType(s);
  return takeLanewise<1>(
      s, [type](uint64_t a) { return type.isLess(a, 0) ? -a : a; });
}

} // namespace

void addIntegerInstructions(DecoderTable &table) {
  table.general.insert({
      {"add", decodeWrapping<2, std::plus<>>},
      {"sub", decodeWrapping<2, std::minus<>>},
      {"neg", decodeWrapping<1, std::negate<>>},
      {"mul", decodeMultiply</*Adds=*/false>},
      {"mad", decodeMultiply</*Adds=*/true>},
      {"div", decodeDivide</*IsRemainder=*/false>},
      {"rem", decodeDivide</*IsRemainder=*/true>},
      {"min", decodeMinMax</*IsMax=*/false>},
      {"max", decodeMinMax</*IsMax=*/true>},
      {"abs", decodeAbs},
  });
}

} // namespace fp8gemm::emulator
