// The views of global memory through which TMA loads and stores.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_TENSORMAPS_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_TENSORMAPS_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// A box of a tensor map.
struct TmaBox {
  /// Of `rows` rows and one panel of `buffer`, at `indices` of `memref`. If
  /// there is a `rowEnd`, rows from there on are out of range. With
  /// `fetchesAhead`, L2 fetches two lines of a row at a time.
  static TmaBox get(Emitter &emitter, Value memref, ValueRange indices,
                    BufferType buffer, int64_t rows, bool written,
                    Value rowEnd = nullptr, bool fetchesAhead = true);

  /// The place in shared memory of such a box.
  Value view(Emitter &emitter, Int offset) const;

  TypedValue<nvgpu::TensorMapDescriptorType> map;
  /// Innermost first, as the instructions take them.
  SmallVector<Int> coordinates;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_COPIES_TENSORMAPS_H
