// Builds code on tensors, element by element.

#ifndef FP8GEMM_LIB_CONVERSION_PROBLEMTOLINALG_TENSOREMITTER_H
#define FP8GEMM_LIB_CONVERSION_PROBLEMTOLINALG_TENSOREMITTER_H

#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

using Position = SmallVector<Int, 3>;

/// Its integers are of type `index`.
class TensorEmitter : public Emitter {
public:
  using Emitter::Emitter;

  /// A negative `axis` counts from the end.
  Int dim(Value tensor, int64_t axis);
  Value empty(ArrayRef<Int> sizes, Type type);
  Value fill(Value tensor, int64_t value);

  Value extract(Value tensor, ArrayRef<Int> position);
  Int extractIndex(Value tensor, ArrayRef<Int> position);
  Value insert(Value element, Value tensor, ArrayRef<Int> position);

  /// Dimensions that `sizes` lacks are the outermost, and have size 1.
  Value slice(Value tensor, ArrayRef<Int> origin, ArrayRef<Int> sizes);
  Value insertSlice(Value part, Value tensor, ArrayRef<Int> origin);

  /// A `linalg.generic` that gives each element of `destination` from its
  /// position, and from the elements there of `inputs` and then its own.
  Value generate(Value destination, ValueRange inputs,
                 function_ref<Value(Position, ValueRange)> body);

  ValueRange forEach(Int begin, Int end, ValueRange carried, LoopBody body) {
    return loop(begin, end, index(1), carried, body);
  }

  /// `body()` if `condition` holds, when alone it runs, and else `otherwise`.
  ValueRange ifElse(Value condition, function_ref<SmallVector<Value>()> body,
                    ValueRange otherwise);

  Value f32(float value);
  /// Between f32 and a type that is no wider.
  Value convert(Value value, Type type);
  Value toF32(Value value) { return convert(value, getF32Type()); }
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_PROBLEMTOLINALG_TENSOREMITTER_H
