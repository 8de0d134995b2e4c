// The arithmetic of quantisation.

#include "fp8gemm/Support/Quantization.h"

#include "fp8gemm/Support/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::fp8gemm::quantization {

static Value getConstant(ImplicitLocOpBuilder &builder, Value like,
                         float value) {
  FloatAttr element = builder.getFloatAttr(getElementTypeOrSelf(like), value);
  return createScalarOrSplatConstant(builder, builder.getLoc(), like.getType(),
                                     element.getValue());
}

Value sanitize(ImplicitLocOpBuilder &builder, Value x) {
  return math::FmaOp::create(builder, x, getConstant(builder, x, 0), x);
}

Value accumulateAmax(ImplicitLocOpBuilder &builder, Value amax,
                     Value sanitized) {
  return arith::MaxNumFOp::create(builder, amax,
                                  math::AbsFOp::create(builder, sanitized));
}

static Value getInteger(ImplicitLocOpBuilder &builder, Value like,
                        int64_t value) {
  return createScalarOrSplatConstant(builder, builder.getLoc(), like.getType(),
                                     value);
}

static Value castBits(ImplicitLocOpBuilder &builder, Value value,
                      Type elementType) {
  return builder.createOrFold<arith::BitcastOp>(
      withElements(value.getType(), elementType), value);
}

static float getLargest(Type fp8) {
  return APFloat::getLargest(cast<FloatType>(fp8).getFloatSemantics())
      .convertToFloat();
}

constexpr int64_t kFractionBits = 23;

/// Any bit of the fraction carries into the exponent.
static Value roundUpToPowerOfTwo(ImplicitLocOpBuilder &builder, Value scale) {
  constexpr int64_t kFraction = 0x007fffff, kExponent = 0x7f800000;
  Value bits = castBits(builder, scale, builder.getI32Type());
  bits = arith::AddIOp::create(builder, bits,
                               getInteger(builder, bits, kFraction));
  bits = arith::AndIOp::create(builder, bits,
                               getInteger(builder, bits, kExponent));
  return castBits(builder, bits, builder.getF32Type());
}

Value getScale(ImplicitLocOpBuilder &builder, Value amax, Type fp8,
               bool powerOfTwo, float minAmax) {
  amax = arith::MaxNumFOp::create(builder, amax,
                                  getConstant(builder, amax, minAmax));
  Value scale = arith::DivFOp::create(
      builder, amax, getConstant(builder, amax, getLargest(fp8)));
  return powerOfTwo ? roundUpToPowerOfTwo(builder, scale) : scale;
}

Value getReciprocal(ImplicitLocOpBuilder &builder, Value scale) {
  return arith::DivFOp::create(builder, getConstant(builder, scale, 1), scale);
}

Value quantize(ImplicitLocOpBuilder &builder, Value sanitized, Value reciprocal,
               Type fp8) {
  Value scaled = arith::MulFOp::create(builder, sanitized, reciprocal);
  return arith::TruncFOp::create(builder, withElements(scaled.getType(), fp8),
                                 scaled);
}

Value quantizeSaturating(ImplicitLocOpBuilder &builder, Value sanitized,
                         Value reciprocal, Type fp8) {
  Value scaled = arith::MulFOp::create(builder, sanitized, reciprocal);
  scaled = arith::MinimumFOp::create(
      builder, scaled, getConstant(builder, scaled, getLargest(fp8)));
  scaled = arith::MaximumFOp::create(
      builder, scaled, getConstant(builder, scaled, -getLargest(fp8)));
  return arith::TruncFOp::create(builder, withElements(scaled.getType(), fp8),
                                 scaled);
}

Value widenScale(ImplicitLocOpBuilder &builder, Value stored) {
  Type type = getElementTypeOrSelf(stored);
  if (type.isF32())
    return stored;
  if (type.getIntOrFloatBitWidth() > CHAR_BIT)
    return arith::ExtFOp::create(
        builder, withElements(stored.getType(), builder.getF32Type()), stored);

  // E8M0 is FP32's exponent field. But there 0 and 255 are zero and infinity,
  // until the fraction's top bit makes them 2^-127 and NaN.
  Value exponent = arith::ExtUIOp::create(
      builder, withElements(stored.getType(), builder.getI32Type()),
      castBits(builder, stored, builder.getI8Type()));
  auto get = [&](int64_t value) {
    return getInteger(builder, exponent, value);
  };
  Value bits = arith::ShLIOp::create(builder, exponent, get(kFractionBits));
  Value isAtEnd = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::uge,
      arith::SubIOp::create(builder, exponent, get(1)), get(UINT8_MAX - 1));
  Value marked =
      arith::OrIOp::create(builder, bits, get(1 << (kFractionBits - 1)));
  return castBits(builder,
                  arith::SelectOp::create(builder, isAtEnd, marked, bits),
                  builder.getF32Type());
}

Value narrowScale(ImplicitLocOpBuilder &builder, Value scale, Type stored) {
  if (stored.isF32())
    return scale;
  Value bits = castBits(builder, scale, builder.getI32Type());
  bits = arith::ShRUIOp::create(builder, bits,
                                getInteger(builder, bits, kFractionBits));
  bits = arith::TruncIOp::create(
      builder, withElements(scale.getType(), builder.getI8Type()), bits);
  return castBits(builder, bits, stored);
}

} // namespace mlir::fp8gemm::quantization
