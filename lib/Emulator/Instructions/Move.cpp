// Moves, packing and conversions.

#include "Instructions/Decoder.h"
#include "Numerics/Floats.h"

#include <algorithm>
#include <cmath>

namespace fp8gemm::emulator {
namespace {

/// ptxas gives both sides of a copy one register where it can, so a copy of an
/// accumulator in flight is not a read. The copy is in flight too.
Action takeCopy(Statement &s) {
  Register output = s.takeOutput();
  Address source = s.takeAddress();
  s.allowInFlight();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      warp.set(output, lane, warp[source.base][lane] + source.offset);
    });
    warp.pendingResults[output.slot] = warp.pendingResults[source.base.slot];
  };
}

Action decodeMove(Statement &s) {
  Type type = s.takeType();
  if (!s.hasList())
    return takeCopy(s);

  std::vector<Register> outputs = s.takeOutputs(), inputs = s.takeInputs();
  unsigned inputBits = type.bits / inputs.size();
  unsigned outputBits = type.bits / outputs.size();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      uint64_t whole = 0;
      for (unsigned i = 0; i < inputs.size(); ++i)
        whole |= (warp[inputs[i]][lane] & lowBits(inputBits)) << i * inputBits;
      for (unsigned i = 0; i < outputs.size(); ++i)
        warp.set(outputs[i], lane, whole >> i * outputBits);
    });
  };
}

uint64_t getLargestInteger(Type type) {
  return lowBits(type.bits - type.isSigned());
}

uint64_t getLeastInteger(Type type) {
  return type.isSigned() ? ~getLargestInteger(type) : 0;
}

Action takeIntegerToInteger(Statement &s, Type to, Type from) {
  bool saturates = s.accept("sat");
  return takeLanewise<1>(s, [=](uint64_t a) {
    a = from.extend(a);
    if (!saturates)
      return to.extend(a);
    if (!from.isLess(a, 0))
      return std::min(a, getLargestInteger(to));
    return to.isSigned() ? std::max(a, getLeastInteger(to)) : 0;
  });
}

Action takeIntegerToFloat(Statement &s, Type to, Type from) {
  auto rounding = static_cast<Rounding>(s.takeOneOf({"rn", "rz", "rm", "rp"}));
  return takeLanewise<1>(s, [=](uint64_t a) {
    // Each half is exact in a double, where the whole may not be.
    bool isNegative = from.isLess(a, 0);
    uint64_t magnitude = isNegative ? -from.extend(a) : from.extend(a);
    double value =
        addRoundingToOdd(magnitude & ~lowBits(32), magnitude & lowBits(32));
    return encodeFloat(isNegative ? -value : value, FloatFormat::get(to.kind),
                       rounding);
  });
}

std::optional<Rounding> acceptIntegerRounding(Statement &s) {
  if (auto choice = s.acceptOneOf({"rni", "rzi", "rmi", "rpi"}))
    return static_cast<Rounding>(*choice);
  return std::nullopt;
}

Action takeFloatToInteger(Statement &s, Type to, Type from) {
  std::optional<Rounding> rounding = acceptIntegerRounding(s);
  s.require(rounding.has_value());
  // These conversions always saturate.
  s.accept("sat");
  return takeLanewise<1>(s, [=](uint64_t a) -> uint64_t {
    double value =
        roundToInteger(decodeFloat(a, FloatFormat::get(from.kind)), *rounding);
    double limit = std::ldexp(1.0, to.bits - to.isSigned());
    if (std::isnan(value))
      return to.bits == 64 ? uint64_t{1} << 63 : 0;
    if (value >= limit)
      return getLargestInteger(to);
    if (value <= (to.isSigned() ? -limit : 0))
      return getLeastInteger(to);
    return value < 0 ? -static_cast<uint64_t>(-value)
                     : static_cast<uint64_t>(value);
  });
}

Action takeFloatToFloat(Statement &s, Type to, Type from) {
  // The hardware only shifts, so even a NaN keeps its bits.
  if (to.kind == Type::F32 && from.kind == Type::BF16)
    return takeLanewise<1>(s, [](uint64_t a) { return a << 16; });

  auto rounding = static_cast<Rounding>(
      s.acceptOneOf({"rn", "rz", "rm", "rp"}).value_or(0));
  std::optional<Rounding> integerRounding = acceptIntegerRounding(s);
  bool staysFinite = s.accept("satfinite");
  bool clampsToUnit = s.accept("sat");
  bool clampsToZero = s.accept("relu");
  FloatFormat source = FloatFormat::get(from.kind);
  FloatFormat target = FloatFormat::get(to.kind);
  auto convert = [=](uint64_t bits) -> uint64_t {
    double value = decodeFloat(bits, source);
    if (integerRounding)
      value = roundToInteger(value, *integerRounding);
    if (clampsToUnit)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (clampsToZero && value <= 0)
      value = 0;
    return encodeFloat(value, target, rounding, staysFinite);
  };

  unsigned half = to.getElementBits();
  if (to.elements == 1)
    return takeLanewise<1>(s, convert);
  if (from.elements == 1)
    return takeLanewise<2>(s, [=](uint64_t high, uint64_t low) {
      return convert(high) << half | convert(low);
    });
  return takeLanewise<1>(s, [=](uint64_t pair) {
    return convert(pair >> from.getElementBits()) << half | convert(pair);
  });
}

Action decodeConvert(Statement &s) {
  Type to = s.takeType(), from = s.takeType();
  if (from.isFloat())
    return to.isFloat() ? takeFloatToFloat(s, to, from)
                        : takeFloatToInteger(s, to, from);
  return to.isFloat() ? takeIntegerToFloat(s, to, from)
                      : takeIntegerToInteger(s, to, from);
}

} // namespace

void addMoveInstructions(DecoderTable &table) {
  table.general.insert({
      {"mov", decodeMove},
      {"cvt", decodeConvert},
  });
}

} // namespace fp8gemm::emulator
