// Takes a product apart into the tensors and scalars that it is of.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FACTORS_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FACTORS_H

#include "Elements.h"

namespace mlir::fp8gemm {

struct Product {
  SmallVector<Element, 4> factors;
  /// Whether a partial product is rounded to fewer bits than an f32 has.
  bool rounds = false;
};

/// The factors of the product of `scalars`, which are in the body of
/// `iteration`. Tensors that were dequantised are taken apart as well. Fails if
/// the body does more than multiply and convert.
FailureOr<Product> factorize(Iteration &iteration, ValueRange scalars);

bool isFp8(const Element &element);

/// The part of a factor's tensor that the loops reach. `ranges` are M, N and K.
Value takeWhatIsRead(ImplicitLocOpBuilder &builder, const Element &factor,
                     ArrayRef<OpFoldResult> ranges);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FACTORS_H
