// What a quantiser's scalars are, as functions of x and of its block's largest
// magnitude, whichever way they were multiplied and divided.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_SCALEFORM_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_SCALEFORM_H

#include "Term.h"

namespace mlir::fp8gemm {

/// `coefficient * x^xPower * amax^amaxPower`, with amax at least `floor`.
struct ScaleForm {
  double coefficient = 1;
  int xPower = 0, amaxPower = 0;
  double floor = 0;
  /// amax is rounded up to the largest FP8 value times a power of two.
  bool isPowerOfTwo = false;
  /// If not 0, the value is this times the base 2 logarithm of the above.
  double logarithm = 0;
  /// The ops so far are the ones that the kernel has, in f32.
  bool isExact = true;

  bool is(double factor, int x, int amax) const;
  /// Whether both stand for amax in the same way.
  bool agreesWith(const ScaleForm &other) const;
};

struct ScaleFormReader {
  std::optional<ScaleForm> read(const Term &term);

  /// The form of x itself and of amax, and nothing for other terms.
  function_ref<std::optional<ScaleForm>(const Term &)> readLeaf;
  /// The largest FP8 value.
  double largest;
  /// The formula is short, and a wrong one need not be followed far.
  int stepsLeft = 64;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_SCALEFORM_H
