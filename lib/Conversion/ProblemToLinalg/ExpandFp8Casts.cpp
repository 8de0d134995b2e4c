// Spells out conversions to and from FP8 in integer arithmetic, since LLVM has
// no FP8 types and upstream's other way calls a library for each element.

#include "fp8gemm/Conversion/LinalgPasses.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <cmath>

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDFP8CASTS
#include "fp8gemm/Conversion/LinalgPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;
using arith::CmpIPredicate;

constexpr int64_t kF32MantissaBits = 23;
constexpr int64_t kF32Bias = 127;
constexpr int64_t kF32Infinity = 0x7f800000;
constexpr int64_t kF32NaN = 0x7fc00000;
constexpr int64_t kFp8Sign = 0x80;
constexpr int64_t kFp8NaN = 0x7f;
constexpr int64_t kSignShift = 24;

namespace {
/// Converts scalars or vectors between one FP8 type and f32.
class Converter {
public:
  Converter(PatternRewriter &rewriter, Location loc, Type fp8)
      : builder(loc, rewriter), fp8(fp8), i32(like(builder.getI32Type())),
        f32(like(builder.getF32Type())) {
    const llvm::fltSemantics &semantics =
        cast<FloatType>(getElementTypeOrSelf(fp8)).getFloatSemantics();
    mantissaBits = APFloat::semanticsPrecision(semantics) - 1;
    minExponent = APFloat::semanticsMinExponent(semantics);
    overflow =
        APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue() + 1;
  }

  Value extend(Value value) {
    Value code = to<arith::ExtUIOp>(
        i32, to<arith::BitcastOp>(like(builder.getI8Type()), value));
    Value magnitude = apply<arith::AndIOp>(code, kFp8Sign - 1);
    Value bits = apply<arith::AddIOp>(
        apply<arith::ShLIOp>(magnitude, getDroppedBits()), getRebias());
    Value subnormal =
        arith::MulFOp::create(builder, to<arith::SIToFPOp>(f32, magnitude),
                              powerOfTwo(minExponent - mantissaBits));
    bits = where(CmpIPredicate::ult, magnitude, 1 << mantissaBits,
                 to<arith::BitcastOp>(i32, subnormal), bits);
    bits =
        where(CmpIPredicate::uge, magnitude, overflow, integer(kF32NaN), bits);
    if (overflow != kFp8NaN)
      bits = where(CmpIPredicate::eq, magnitude, overflow,
                   integer(kF32Infinity), bits);
    Value sign =
        apply<arith::ShLIOp>(apply<arith::AndIOp>(code, kFp8Sign), kSignShift);
    return to<arith::BitcastOp>(f32, arith::OrIOp::create(builder, bits, sign));
  }

  /// Rounds to the nearest, ties to even.
  Value truncate(Value value) {
    Value bits = to<arith::BitcastOp>(i32, value);
    Value magnitude = apply<arith::AndIOp>(bits, INT32_MAX);
    int64_t dropped = getDroppedBits();
    Value odd =
        apply<arith::AndIOp>(apply<arith::ShRUIOp>(magnitude, dropped), 1);
    Value code = apply<arith::ShRUIOp>(
        apply<arith::AddIOp>(arith::AddIOp::create(builder, magnitude, odd),
                             (1 << (dropped - 1)) - 1 - getRebias()),
        dropped);
    // The sum's last place is that of FP8's subnormals, so the adder rounds.
    Value sum =
        arith::AddFOp::create(builder, to<arith::BitcastOp>(f32, magnitude),
                              powerOfTwo(minExponent + dropped));
    code = where(CmpIPredicate::ult, magnitude,
                 (kF32Bias + minExponent) << kF32MantissaBits,
                 apply<arith::AndIOp>(to<arith::BitcastOp>(i32, sum), kFp8NaN),
                 apply<arith::MinUIOp>(code, overflow));
    code = where(CmpIPredicate::ugt, magnitude, kF32Infinity, integer(kFp8NaN),
                 code);
    Value sign =
        apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, kSignShift), kFp8Sign);
    return to<arith::BitcastOp>(
        fp8, to<arith::TruncIOp>(like(builder.getI8Type()),
                                 arith::OrIOp::create(builder, code, sign)));
  }

  /// Between f32 and another type of 16 bits or more, either way.
  Value convert(Value value, Type element) {
    unsigned from = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    if (from < element.getIntOrFloatBitWidth())
      return to<arith::ExtFOp>(like(element), value);
    if (from > element.getIntOrFloatBitWidth())
      return to<arith::TruncFOp>(like(element), value);
    return value;
  }

private:
  int64_t getDroppedBits() const { return kF32MantissaBits - mantissaBits; }
  int64_t getRebias() const {
    return (kF32Bias + minExponent - 1) << kF32MantissaBits;
  }

  Type like(Type element) const {
    auto shaped = dyn_cast<ShapedType>(fp8);
    return shaped ? shaped.clone(element) : element;
  }
  Value constant(TypedAttr scalar) {
    if (auto shaped = dyn_cast<ShapedType>(like(scalar.getType())))
      scalar = DenseElementsAttr::get(shaped, scalar);
    return arith::ConstantOp::create(builder, scalar);
  }
  Value integer(int64_t value) {
    return constant(builder.getI32IntegerAttr(static_cast<int32_t>(value)));
  }
  Value powerOfTwo(int64_t exponent) {
    return constant(builder.getF32FloatAttr(std::ldexp(1.0F, exponent)));
  }
  template <typename OpT>
  Value to(Type type, Value value) {
    return OpT::create(builder, type, value);
  }
  template <typename OpT>
  Value apply(Value left, int64_t right) {
    return OpT::create(builder, left, integer(right));
  }
  Value where(CmpIPredicate predicate, Value left, int64_t right, Value then,
              Value otherwise) {
    Value holds =
        arith::CmpIOp::create(builder, predicate, left, integer(right));
    return arith::SelectOp::create(builder, holds, then, otherwise);
  }

  ImplicitLocOpBuilder builder;
  Type fp8, i32, f32;
  int64_t mantissaBits, minExponent;
  /// The code after the largest number's: infinity, or NaN if there is none.
  int64_t overflow;
};
} // namespace

static bool isFp8Value(Type type) {
  return !isa<TensorType>(type) && isFp8(getElementTypeOrSelf(type));
}

static LogicalResult expandExtension(arith::ExtFOp op,
                                     PatternRewriter &rewriter) {
  if (!isFp8Value(op.getIn().getType()))
    return failure();
  Converter converter(rewriter, op.getLoc(), op.getIn().getType());
  rewriter.replaceOp(op, converter.convert(converter.extend(op.getIn()),
                                           getElementTypeOrSelf(op.getType())));
  return success();
}

static LogicalResult expandTruncation(arith::TruncFOp op,
                                      PatternRewriter &rewriter) {
  // From f64, going by f32 would round twice.
  if (!isFp8Value(op.getType()) || op.getRoundingmode() ||
      getElementTypeOrSelf(op.getIn()).getIntOrFloatBitWidth() > 32)
    return failure();
  Converter converter(rewriter, op.getLoc(), op.getType());
  rewriter.replaceOp(op, converter.truncate(converter.convert(
                             op.getIn(), rewriter.getF32Type())));
  return success();
}

namespace {
struct ExpandFp8Casts : fp8gemm::impl::ExpandFp8CastsBase<ExpandFp8Casts> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExtension).add(expandTruncation);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
