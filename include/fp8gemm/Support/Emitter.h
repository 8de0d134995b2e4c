// A builder whose integers have operators, so that index arithmetic reads as
// the formula that it is.

#ifndef FP8GEMM_SUPPORT_EMITTER_H
#define FP8GEMM_SUPPORT_EMITTER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::fp8gemm {

class Emitter;

/// `element` in the shape of `type`, which may be a scalar.
inline Type withElements(Type type, Type element) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

/// An integer in the IR. Operators emit folded `arith` ops where its emitter
/// points. Nothing may overflow; `/` and `%` are for what is not negative.
class Int {
public:
  /// Another integer of the same type, or a literal.
  class Operand {
  public:
    Operand(Int other) : value(other.value) {}
    Operand(int64_t literal) : literal(literal) {}

  private:
    friend Int;
    Value value;
    int64_t literal = 0;
  };

  Int(Emitter &emitter, Value value) : emitter(&emitter), value(value) {}
  operator Value() const { return value; }

  Int operator+(Operand rhs) const;
  Int operator-(Operand rhs) const;
  Int operator*(Operand rhs) const;
  Int operator/(Operand rhs) const;
  Int operator%(Operand rhs) const;
  Int operator&(Operand rhs) const;
  Int operator|(Operand rhs) const;
  Int operator^(Operand rhs) const;
  /// Bits may be shifted out, and those that come in are zeros.
  Int operator<<(Operand rhs) const;
  Int operator>>(Operand rhs) const;

  // Comparisons are signed, and give an i1.
  Int operator==(Operand rhs) const;
  Int operator!=(Operand rhs) const;
  Int operator<(Operand rhs) const;
  Int operator<=(Operand rhs) const;
  Int operator>=(Operand rhs) const;

  Int min(Operand rhs) const;
  Int max(Operand rhs) const;
  Int clamp(Operand least, Operand most) const { return max(least).min(most); }
  /// `/` for a sum of terms that are not negative. It divides the constant
  /// factors of those that it can, which LLVM does not.
  Int divideTerms(int64_t rhs) const;
  Int ceilDiv(int64_t rhs) const { return (*this + (rhs - 1)) / rhs; }
  /// This where `condition` holds, and `otherwise` elsewhere.
  Int where(Value condition, Operand otherwise) const;

  Int toI32() const;
  Int toI64() const;
  Int toIndex() const;

private:
  Value materialize(Operand operand) const;
  Int castTo(Type type) const;
  Int compare(arith::CmpIPredicate predicate, Operand rhs) const;
  template <typename OpT, typename... Flags>
  Int apply(Operand rhs, Flags... flags) const;

  Emitter *emitter;
  Value value;
};

class Emitter : public ImplicitLocOpBuilder {
public:
  /// Emits before `op`, with its location.
  explicit Emitter(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  /// The same within a pattern, whose driver must learn of each new op.
  Emitter(Operation *op, const OpBuilder &rewriter) : Emitter(op) {
    setListener(rewriter.getListener());
  }

  Int of(Value value) { return {*this, value}; }
  Int constant(Type type, int64_t value);
  Int i32(int64_t value) { return constant(getI32Type(), value); }
  Int i64(int64_t value) { return constant(getI64Type(), value); }
  Int index(int64_t value) { return constant(getIndexType(), value); }

  // Of a strided memref, as an i64. Only the host can ask.
  Int size(Value memref, int64_t dimension);
  Int stride(Value memref, int64_t dimension);

  void ifThen(Value condition, function_ref<void()> thenBody,
              function_ref<void()> elseBody = nullptr);

  /// The i32 that one of two branches gives.
  Int choose(Value condition, function_ref<Int()> thenValue,
             function_ref<Int()> elseValue);

  /// An `scf.for` whose body maps the carried values to their next ones.
  using LoopBody = function_ref<SmallVector<Value>(Int, ValueRange)>;
  ValueRange loop(Value begin, Value end, Value step, ValueRange carried,
                  LoopBody body);
};

/// The annotation reaches ptxas, as a pragma.
void forbidUnrolling(Operation *loop);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SUPPORT_EMITTER_H
