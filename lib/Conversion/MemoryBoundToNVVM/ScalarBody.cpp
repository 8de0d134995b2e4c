// The scalar ops of a linalg op's body, as a kernel's thread runs them.

#include "ScalarBody.h"

#include "Conversion/NVVMCommon/Fp8Pairs.h"
#include "fp8gemm/Support/Quantization.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Value castElementBits(Emitter &emitter, Value value, Type element) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return emitter.createOrFold<arith::BitcastOp>(
      vector ? vector.clone(element) : element, value);
}

Value mlir::fp8gemm::toBytes(Emitter &emitter, Value value) {
  return getElementTypeOrSelf(value).isFloat(CHAR_BIT)
             ? castElementBits(emitter, value, emitter.getI8Type())
             : value;
}

Value mlir::fp8gemm::fromBytes(Emitter &emitter, Value value, Type element) {
  return element.isFloat(CHAR_BIT) ? castElementBits(emitter, value, element)
                                   : value;
}

static Value getF32(Emitter &emitter, float value) {
  return arith::ConstantOp::create(emitter, emitter.getF32FloatAttr(value));
}

/// E5M2 is the upper half of FP16. E4M3 fits in FP16's fields too, where its
/// exponent has a bias that is 8 too great.
static Value extendFp8(GridEmitter &emitter, Value value) {
  constexpr int64_t kByte = 1 << CHAR_BIT, kSign = 0x80, kMagnitude = 0x7f;
  Int code = emitter.of(arith::ExtUIOp::create(emitter, emitter.getI32Type(),
                                               toBytes(emitter, value)));
  auto asHalf = [&](Int bits) {
    Value half = arith::TruncIOp::create(emitter, emitter.getI16Type(), bits);
    return emitter.convert(castElementBits(emitter, half, emitter.getF16Type()),
                           emitter.getF32Type());
  };
  if (isa<Float8E5M2Type>(value.getType()))
    return asHalf(code * kByte);
  Int magnitude = code & kMagnitude;
  Value number = arith::MulFOp::create(
      emitter, asHalf((code & kSign) * kByte + magnitude * (kByte / 2)),
      getF32(emitter, kByte));
  return arith::SelectOp::create(emitter, magnitude == kMagnitude,
                                 getF32(emitter, NAN), number);
}

/// The instruction saturates, and `arith.truncf` does not. The code after the
/// largest number's is what overflow gives: NaN in E4M3, infinity in E5M2.
static Value roundToFp8(GridEmitter &emitter, Value value, Type fp8) {
  // Half-way to the next number. A tie goes to the even one.
  constexpr float kE4M3Tie = 464, kE5M2Tie = 61440;
  bool isE5M2 = isa<Float8E5M2Type>(fp8);
  value = emitter.convert(value, emitter.getF32Type());
  Value overflows = arith::CmpFOp::create(
      emitter, isE5M2 ? arith::CmpFPredicate::OGE : arith::CmpFPredicate::OGT,
      math::AbsFOp::create(emitter, value),
      getF32(emitter, isE5M2 ? kE5M2Tie : kE4M3Tie));
  Type i8 = emitter.getI8Type();
  Value saturated = arith::TruncIOp::create(
      emitter, i8, roundPairsToFp8(emitter, {value, value}, fp8).front());
  Value code = arith::AddIOp::create(
      emitter, saturated, arith::ExtUIOp::create(emitter, i8, overflows));
  return fromBytes(emitter, code, fp8);
}

/// Null if `op` has no need of another spelling.
static Value respell(GridEmitter &emitter, Operation *op, ValueRange indices,
                     const IRMapping &mapping) {
  if (op->getNumResults() != 1)
    return {};
  Type type = op->getResult(0).getType();
  auto getOperand = [&](unsigned position) {
    return mapping.lookupOrDefault(op->getOperand(position));
  };
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return emitter.of(indices[index.getDim()]).toIndex();
  if (isa<arith::ExtFOp>(op) && isFp8(getOperand(0).getType()))
    return emitter.convert(extendFp8(emitter, getOperand(0)), type);
  if (isa<arith::ExtFOp>(op) && getOperand(0).getType().isFloat(CHAR_BIT))
    return emitter.convert(quantization::widenScale(emitter, getOperand(0)),
                           type);
  if (!isFp8(type))
    return {};
  if (isa<arith::SelectOp>(op))
    return fromBytes(emitter,
                     arith::SelectOp::create(emitter, getOperand(0),
                                             toBytes(emitter, getOperand(1)),
                                             toBytes(emitter, getOperand(2))),
                     type);
  // From f64, going by f32 would round twice.
  auto rounding = dyn_cast<arith::TruncFOp>(op);
  if (rounding && !rounding.getRoundingmode() &&
      !rounding.getIn().getType().isF64())
    return roundToFp8(emitter, getOperand(0), type);
  return {};
}

SmallVector<Value> mlir::fp8gemm::emitBody(GridEmitter &emitter, Block &body,
                                           ValueRange indices,
                                           IRMapping mapping) {
  for (Operation &op : body.without_terminator()) {
    if (Value result = respell(emitter, &op, indices, mapping))
      mapping.map(op.getResult(0), result);
    else
      emitter.clone(op, mapping);
  }
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value result) { return mapping.lookupOrDefault(result); });
}
