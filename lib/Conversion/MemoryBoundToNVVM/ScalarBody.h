// The scalar ops of a linalg op's body, as a kernel's thread runs them.

#ifndef FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_SCALARBODY_H
#define FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_SCALARBODY_H

#include "GridEmitter.h"

namespace mlir::fp8gemm {

/// LLVM has no FP8, so a scalar or a vector of it travels as bytes. This gives
/// those, and leaves any other value as it is.
Value toBytes(Emitter &emitter, Value value);
/// The reverse, where `element` is the type that it stands for.
Value fromBytes(Emitter &emitter, Value value, Type element);

/// Emits `body` for one point of the loops, whose `indices` are i32, and gives
/// what it yields. `mapping` has its arguments, and what it uses of the host.
SmallVector<Value> emitBody(GridEmitter &emitter, Block &body,
                            ValueRange indices, IRMapping mapping);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MEMORYBOUNDTONVVM_SCALARBODY_H
