// The arithmetic of quantisation, in `arith` and `math`. Values are f32, or
// vectors of it. The first two steps are exact, and so take any float.

#ifndef FP8GEMM_SUPPORT_QUANTIZATION_H
#define FP8GEMM_SUPPORT_QUANTIZATION_H

#include "mlir/IR/Builders.h"

namespace mlir::fp8gemm::quantization {

/// `x` where it is finite, and NaN elsewhere.
Value sanitize(ImplicitLocOpBuilder &builder, Value x);

/// The greater of `amax` and the magnitude of a sanitised value. Like any later
/// step of the reduction, it must ignore NaN: that is `maxnumf`.
Value accumulateAmax(ImplicitLocOpBuilder &builder, Value amax,
                     Value sanitized);

/// max(amax, minAmax) / the largest finite value of `fp8`, perhaps rounded up
/// to a power of two. It never falls as `amax` grows.
Value getScale(ImplicitLocOpBuilder &builder, Value amax, Type fp8,
               bool powerOfTwo, float minAmax);

Value getReciprocal(ImplicitLocOpBuilder &builder, Value scale);

/// `sanitized * reciprocal`, rounded to `fp8`. The product exceeds the largest
/// finite value by too little to overflow.
Value quantize(ImplicitLocOpBuilder &builder, Value sanitized, Value reciprocal,
               Type fp8);

/// The same for a scale that was not found from the values.
Value quantizeSaturating(ImplicitLocOpBuilder &builder, Value sanitized,
                         Value reciprocal, Type fp8);

/// From a scale as it is stored to f32. An i8 stands for E8M0.
Value widenScale(ImplicitLocOpBuilder &builder, Value stored);

/// The reverse, to f32 or E8M0. For the latter it must be a normal power of
/// two.
Value narrowScale(ImplicitLocOpBuilder &builder, Value scale, Type stored);

} // namespace mlir::fp8gemm::quantization

#endif // FP8GEMM_SUPPORT_QUANTIZATION_H
