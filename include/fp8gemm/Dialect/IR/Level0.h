// Finds the level 0 ops, for passes that treat them all alike.

#ifndef FP8GEMM_DIALECT_IR_LEVEL0_H
#define FP8GEMM_DIALECT_IR_LEVEL0_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

inline bool isLevel0(Operation *op) {
  return isa<MatmulOpInterface, MemoryBoundOpInterface>(op);
}

inline SmallVector<Operation *> getLevel0Ops(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isLevel0(op))
      ops.push_back(op);
  });
  return ops;
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_IR_LEVEL0_H
