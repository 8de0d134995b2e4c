// Floating-point arithmetic, in FP32 and in 16 bits, packed or not.

#include "Instructions/Decoder.h"
#include "Numerics/Floats.h"

#include <cmath>
#include <functional>

namespace fp8gemm::emulator {
namespace {

/// Computes `op` in double and rounds that to the instruction's type. A double
/// is wide enough for the two roundings to act as one, except in an FMA.
template <unsigned Arity, typename Op>
Action takeArithmetic(Statement &s, Op op) {
  s.accept("rn");
  bool flushes = s.accept("ftz");
  Type type = s.takeType();
  if (type.kind == Type::F32 && !flushes)
    return takeLanewise<Arity>(s, [op](auto... inputs) {
      return toBits(static_cast<float>(op(double{toFloat(inputs)}...)));
    });

  FloatFormat format = FloatFormat::get(type.kind);
  auto read = [=](uint64_t bits) {
    double value = decodeFloat(bits, format);
    return flushes ? format.flush(value) : value;
  };
  return takeLanewise<Arity>(s, [=](auto... inputs) {
    uint64_t results = 0;
    for (unsigned at = 0; at < type.bits; at += type.getElementBits()) {
      uint64_t result = encodeFloat(op(read(inputs >> at)...), format);
      if (flushes)
        result = encodeFloat(read(result), format);
      results |= result << at;
    }
    return results;
  });
}

template <unsigned Arity, typename Op>
Action decodeOperator(Statement &s) {
  return takeArithmetic<Arity>(s, Op());
}

Action decodeFma(Statement &s) {
  // The product of two floats is exact in a double.
  return takeArithmetic<3>(s, [](double a, double b, double c) {
    return addRoundingToOdd(a * b, c);
  });
}

Action decodeDivide(Statement &s) {
  s.ignore({"approx", "full"});
  return takeArithmetic<2>(s, std::divides<>());
}

template <bool IsMax>
Action decodeMinMax(Statement &s) {
  bool keepsNan = s.accept("NaN");
  return takeArithmetic<2>(s, [keepsNan](double a, double b) {
    if (std::isnan(a) || std::isnan(b))
      return std::isnan(a) == keepsNan ? a : b;
    bool isLess = a < b || (a == b && std::signbit(a));
    return isLess == IsMax ? b : a;
  });
}

/// An approximate instruction gets the rounded exact result, which the
/// hardware's is only near.
template <double (*Function)(double)>
Action decodeFunction(Statement &s) {
  s.accept("approx");
  return takeArithmetic<1>(s, Function);
}

double getReciprocal(double a) { return 1 / a; }
double getReciprocalRoot(double a) { return 1 / std::sqrt(a); }

Action decodeCopySign(Statement &s) {
  s.require(s.accept("f32"));
  uint64_t signBit = FloatFormat::get(Type::F32).getSignBit();
  return takeLanewise<2>(s, [signBit](uint64_t sign, uint64_t magnitude) {
    return (sign & signBit) | (magnitude & ~signBit);
  });
}

} // namespace

void addFloatInstructions(DecoderTable &table) {
  table.floating.insert({
      {"add", decodeOperator<2, std::plus<>>},
      {"sub", decodeOperator<2, std::minus<>>},
      {"mul", decodeOperator<2, std::multiplies<>>},
      {"neg", decodeOperator<1, std::negate<>>},
      {"fma", decodeFma},
      {"mad", decodeFma},
      {"div", decodeDivide},
      {"min", decodeMinMax</*IsMax=*/false>},
      {"max", decodeMinMax</*IsMax=*/true>},
      {"copysign", decodeCopySign},
      {"abs", decodeFunction<::fabs>},
      {"rcp", decodeFunction<getReciprocal>},
      {"sqrt", decodeFunction<::sqrt>},
      {"rsqrt", decodeFunction<getReciprocalRoot>},
      {"ex2", decodeFunction<::exp2>},
      {"lg2", decodeFunction<::log2>},
      {"sin", decodeFunction<::sin>},
      {"cos", decodeFunction<::cos>},
      {"tanh", decodeFunction<::tanh>},
  });
}

} // namespace fp8gemm::emulator
