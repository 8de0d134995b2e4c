// The level 0 ops that make up one expert layer.

#ifndef FP8GEMM_DIALECT_UTILS_EXPERTCHAIN_H
#define FP8GEMM_DIALECT_UTILS_EXPERTCHAIN_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// Ops of one block, each of which writes only what later ones of them read.
/// What they write starts as a `tensor.empty` or a `memref.alloc`, but for the
/// last one's result. Any of them may be null, but not both matmuls.
struct ExpertChain {
  /// The longest that ends in `last`.
  static ExpertChain endingIn(ExpertMatmulOpInterface last);

  /// A value that one op hands on: where it is written, and first read.
  struct Link {
    OpOperand *destination, *use;
  };
  SmallVector<Link> getLinks();
  /// Both in the block's order.
  SmallVector<Operation *> getOps();
  SmallVector<ExpertMatmulOpInterface, 2> getMatmuls();

  MapIdsOp mapIds;
  QuantizeOp quantize;
  DispatchMatmulOp dispatch;
  CombineMatmulOp combine;
};

/// Those of two ops or more. No op is in two of them.
SmallVector<ExpertChain> findExpertChains(Operation *root);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_UTILS_EXPERTCHAIN_H
