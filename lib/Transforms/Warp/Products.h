// What the passes that reorder a consumer's products have in common.

#ifndef FP8GEMM_LIB_TRANSFORMS_WARP_PRODUCTS_H
#define FP8GEMM_LIB_TRANSFORMS_WARP_PRODUCTS_H

#include "fp8gemm/Dialect/IR/Ops.h"

namespace mlir::fp8gemm {

/// The ops under `root` that start a product from nothing, where the next op
/// waits for it.
inline SmallVector<Operation *> findLoneProducts(Operation *root) {
  SmallVector<Operation *> starts;
  root->walk([&](MmaStartOpInterface start) {
    if (!start.getRegisters() && start->hasOneUse() &&
        *start->user_begin() == start->getNextNode())
      starts.push_back(start);
  });
  return starts;
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_WARP_PRODUCTS_H
