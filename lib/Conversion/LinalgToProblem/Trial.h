// For passes that build an op on trial, and then clear away what is left over.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_TRIAL_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_TRIAL_H

#include "mlir/IR/Operation.h"

namespace mlir::fp8gemm {

/// Erases dead ops, and has `tensor.dim` ask operands in place of results, so
/// that only a use of its values keeps an op alive.
void resolveSizes(Operation *root);

/// Likewise, but changes only the ops that give `op` its sizes.
void resolveOperandSizes(Operation *op);

/// What the verifier finds wrong with `op`, or nothing.
std::optional<std::string> getVerifierError(Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_TRIAL_H
