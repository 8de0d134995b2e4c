// The arithmetic of quantisation.

#include "fp8gemm/Support/Quantization.h"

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

static Type withElements(Type type, Type elementType) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(elementType) : elementType;
}

Value sanitize(ImplicitLocOpBuilder &builder, Value x) {
  return math::FmaOp::create(builder, x, getConstant(builder, x, 0), x);
}

Value accumulateAmax(ImplicitLocOpBuilder &builder, Value amax,
                     Value sanitized) {
  return arith::MaxNumFOp::create(builder, amax,
                                  math::AbsFOp::create(builder, sanitized));
}

/// Any bit of the fraction carries into the exponent.
static Value roundUpToPowerOfTwo(ImplicitLocOpBuilder &builder, Value scale) {
  constexpr int64_t kFraction = 0x007fffff, kExponent = 0x7f800000;
  Type integer = withElements(scale.getType(), builder.getI32Type());
  auto getMask = [&](int64_t mask) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), integer,
                                       mask);
  };
  Value bits = arith::BitcastOp::create(builder, integer, scale);
  bits = arith::AddIOp::create(builder, bits, getMask(kFraction));
  bits = arith::AndIOp::create(builder, bits, getMask(kExponent));
  return arith::BitcastOp::create(builder, scale.getType(), bits);
}

Value getScale(ImplicitLocOpBuilder &builder, Value amax, Type fp8,
               bool powerOfTwo, float minAmax) {
  float largest = APFloat::getLargest(cast<FloatType>(fp8).getFloatSemantics())
                      .convertToFloat();
  amax = arith::MaxNumFOp::create(builder, amax,
                                  getConstant(builder, amax, minAmax));
  Value scale =
      arith::DivFOp::create(builder, amax, getConstant(builder, amax, largest));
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

} // namespace mlir::fp8gemm::quantization
