// Writes out, as one scalar expression, how a tensor follows from a matmul.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_EPILOGUEBUILDER_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_EPILOGUEBUILDER_H

#include "Matrix.h"
#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// What a matmul needs in order to give that tensor itself.
struct Epilogue {
  /// Null if the total is all there is to store.
  std::unique_ptr<Block> block;
  SmallVector<Value> inputs;
  SmallVector<InputKind> kinds;
  bool gated = false;
  bool accumulate = false;
};

/// `tensor` as a matrix of all its rows, if the matmul's result is a matrix and
/// `tensor` has more dimensions, as [B,S,N] does.
std::optional<Matrix> mergeRows(MatmulOpInterface matmul, Value tensor);

/// The type of that matrix if there is one, or else the tensor's own.
RankedTensorType getMergedType(MatmulOpInterface matmul, Value tensor);

/// `tail` holds `matmul` and every op between it and `result`. None of them is
/// an input. Slices of inputs are made with `builder`. Fails with a `reason`.
FailureOr<Epilogue> buildEpilogue(MatmulOpInterface matmul,
                                  const DenseSet<Operation *> &tail,
                                  Value result, Value destination,
                                  OpBuilder &builder, std::string &reason);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_EPILOGUEBUILDER_H
