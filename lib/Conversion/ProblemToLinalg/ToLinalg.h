// The level 0 ops in upstream dialects. Each function takes an op on tensors,
// and returns the values of its results.

#ifndef FP8GEMM_LIB_CONVERSION_PROBLEMTOLINALG_TOLINALG_H
#define FP8GEMM_LIB_CONVERSION_PROBLEMTOLINALG_TOLINALG_H

#include "TensorEmitter.h"
#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

SmallVector<Value> toLinalg(TensorEmitter &emitter, MatmulOpInterface op);
SmallVector<Value> toLinalg(TensorEmitter &emitter, QuantizeOp op);
SmallVector<Value> toLinalg(TensorEmitter &emitter, PackWeightsOp op);
SmallVector<Value> toLinalg(TensorEmitter &emitter, RouteOp op);
SmallVector<Value> toLinalg(TensorEmitter &emitter, MapIdsOp op);
SmallVector<Value> toLinalg(TensorEmitter &emitter, CombineOp op);

// The steps of a combine's sum, in f32. The weights and the addend may be null.
Value addTerm(TensorEmitter &emitter, Value sum, Value term, Value weights,
              const Position &choice);
Value addAddend(TensorEmitter &emitter, Value sum, Value addend,
                const Position &at);

/// The position of the scale that covers the element at `position`.
Position getBlock(TensorEmitter &emitter, Position position,
                  ScalingAttr scaling);

struct Quantization {
  ScalingAttr scaling;
  bool powerOfTwo;
  float minAmax;
  bool givenScales = false;
};

/// Quantises the f32 values that `read` gives for each position in `data`.
/// Returns the new data and scales.
SmallVector<Value> quantize(TensorEmitter &emitter,
                            function_ref<Value(Position)> read, Value data,
                            Value scales, Quantization how);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_PROBLEMTOLINALG_TOLINALG_H
