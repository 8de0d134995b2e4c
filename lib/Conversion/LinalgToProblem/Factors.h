// Takes a product apart into the tensors and scalars that it is of.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FACTORS_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FACTORS_H

#include "Elements.h"

namespace mlir::fp8gemm {

struct Factor : Element {
  /// Set if the value is a scalar that this body computes, and not by
  /// multiplying.
  std::optional<Iteration> body;
  bool divides = false;

  bool isFp8() const;
  /// For a remark: the op that it comes from, or the argument that it is.
  std::string describe() const;
};

struct Product {
  SmallVector<Factor, 4> factors;
  /// The conditions that must hold, or else the product is zero.
  SmallVector<Factor, 1> masks;
  /// Whether a partial product is rounded to fewer bits than an f32 has.
  bool rounds = false;
};

/// What is taken apart, besides the tensors that were copied or dequantised.
enum class Splitting : uint8_t { Data, Masks, Scales };

/// The factors of the product of `scalars`, which are in the body of
/// `iteration`. Fails if there are too many.
FailureOr<Product> factorize(Iteration &iteration, ValueRange scalars,
                             Splitting splitting);
Product factorize(const Element &element, Splitting splitting);

/// The factors of what a reduction's body adds to its sum, or none.
SmallVector<Value> getSummand(Operation *reduction);

/// The same element in a slice that holds only what the loops reach. `ranges`
/// are their sizes.
Element cropToLoops(ImplicitLocOpBuilder &builder, const Element &element,
                    const Loops &loops, ArrayRef<OpFoldResult> ranges);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_FACTORS_H
