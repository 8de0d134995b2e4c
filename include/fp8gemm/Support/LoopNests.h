// Two rewrites of nests of `scf.for`, `scf.if` and `for_each_tile`.

#ifndef FP8GEMM_SUPPORT_LOOPNESTS_H
#define FP8GEMM_SUPPORT_LOOPNESTS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::fp8gemm {

/// Clones the ops under `source` that satisfy `isRoot`, with the control flow
/// around them and the values that they need. Loops carry only what is needed.
void cloneSlice(OpBuilder &builder, Block &source, IRMapping mapping,
                function_ref<bool(Operation *)> isRoot);

using State = SmallVector<Value>;

/// Passes `state` from each op under `block` that satisfies `usesState` to the
/// next to be executed, through loops and branches. `update` lets the op take
/// the state and replace it. Returns the state at the end of the block.
FailureOr<State> threadState(Block &block, State state,
                             function_ref<bool(Operation *)> usesState,
                             function_ref<void(Operation *, State &)> update);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SUPPORT_LOOPNESTS_H
