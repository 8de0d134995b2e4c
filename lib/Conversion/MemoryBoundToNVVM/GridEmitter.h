// What the expansions of the memory-bound ops are written in: a grid of
// threads, each with vectors of its own.

#ifndef FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_GRIDEMITTER_H
#define FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_GRIDEMITTER_H

#include "fp8gemm/Conversion/MemoryBoundPasses.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// How many of a vector's or a memref's elements the widest access moves.
inline int64_t getAccessLength(Type type) {
  return chip::kAccessBytes * CHAR_BIT /
         cast<ShapedType>(type).getElementTypeBitWidth();
}

/// Consecutive elements of a memref, of which those past its end are ignored.
struct Run {
  /// Of the first element, as i32.
  SmallVector<Value, 3> indices;
  /// An i1, or a vector with one for each element. Where it is false, the
  /// indices may be anything. Null means true.
  Value live;
};

/// The dimension along which runs lie, counting back from the last.
enum class Along : uint8_t { Row, Column };

class GridEmitter : public Emitter {
public:
  using Emitter::Emitter;

  /// Emits an `scf.forall` over CTAs around one over their threads. `body`
  /// receives the two indices as i32.
  void grid(Int ctas, int64_t threads, function_ref<void(Int, Int)> body);

  /// Within a grid: an array of i32 that the threads of a CTA share.
  Value allocateShared(int64_t count);

  /// Whether `index` lies from 0 to below `size`.
  Int isWithin(Value index, Value size);

  /// Gives a vector of `length` for each run, with `padding` where it is not
  /// live or has no element.
  SmallVector<Value> read(Value memref, ArrayRef<Run> runs, int64_t length,
                          int64_t padding = 0, Along along = Along::Row);
  void write(ValueRange vectors, Value memref, ArrayRef<Run> runs,
             Along along = Along::Row);

  Value splat(Value scalar, int64_t length);
  Value zeros(Type type);
  Value pack(ValueRange scalars);
  SmallVector<Value> unpack(Value vector);
  /// Rounds or extends a float, or a vector of them.
  Value convert(Value value, Type elementType);
};

/// Replaces each `OpT` with what `expand(op)` emits before it.
template <typename OpT, typename Expand>
LogicalResult expandEach(Operation *root, Expand expand) {
  return rewriteEach<OpT>(root, [&](OpT op) -> LogicalResult {
    expand(op);
    op.erase();
    return success();
  });
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_GRIDEMITTER_H
