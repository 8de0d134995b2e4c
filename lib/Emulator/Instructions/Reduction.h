// The operators of atomics, warp reductions and reducing copies.

#ifndef FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_REDUCTION_H
#define FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_REDUCTION_H

#include "Instructions/Statement.h"
#include "Numerics/Floats.h"

#include <cstring>

namespace fp8gemm::emulator {

struct Reduction {
  enum Operator { Add, Min, Max, And, Or, Xor, Exchange, Increment };

  Operator op = Add;
  Type type;

  uint64_t operator()(uint64_t old, uint64_t operand) const {
    switch (op) {
    case Add:
      return type.isFloat() ? addFloats(old, operand) : old + operand;
    case Min:
      return type.isLess(old, operand) ? old : operand;
    case Max:
      return type.isLess(old, operand) ? operand : old;
    case And:
      return old & operand;
    case Or:
      return old | operand;
    case Xor:
      return old ^ operand;
    case Increment:
      return type.isLess(old, operand) ? old + 1 : 0;
    default:
      return operand;
    }
  }

  /// Updates the value at `memory`, and returns what it was.
  uint64_t applyTo(uint8_t *memory, uint64_t operand) const {
    uint64_t old = 0;
    std::memcpy(&old, memory, type.getBytes());
    uint64_t result = (*this)(old, operand);
    std::memcpy(memory, &result, type.getBytes());
    return old;
  }

private:
  /// The memory system flushes FP32 subnormals, but not 16-bit ones.
  uint64_t addFloats(uint64_t a, uint64_t b) const {
    FloatFormat format = FloatFormat::get(type.kind);
    auto flush = [&](double value) {
      return type.kind == Type::F32 ? format.flush(value) : value;
    };
    double sum = flush(decodeFloat(a, format)) + flush(decodeFloat(b, format));
    return encodeFloat(flush(sum), format);
  }
};

inline Reduction takeReduction(Statement &s) {
  auto op = static_cast<Reduction::Operator>(
      s.takeOneOf({"add", "min", "max", "and", "or", "xor", "exch", "inc"}));
  s.accept("noftz");
  Type type = s.takeType();
  s.require(!type.isFloat() || (op == Reduction::Add && type.elements == 1));
  return {op, type};
}

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_INSTRUCTIONS_REDUCTION_H
