// The passes within the dialect.

#ifndef FP8GEMM_DIALECT_TRANSFORMS_PASSES_H
#define FP8GEMM_DIALECT_TRANSFORMS_PASSES_H

#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"

/// Lets one-shot bufferization rewrite the level 0 ops in place.
void registerBufferizationModels(DialectRegistry &registry);

/// Applies `rewrite` to each outermost `OpT` under `root`, until one fails. The
/// ops are collected first, so `rewrite` may change the IR around its own.
template <typename OpT, typename Rewrite>
LogicalResult rewriteEach(Operation *root, Rewrite rewrite) {
  SmallVector<OpT> ops;
  root->walk<WalkOrder::PreOrder>([&](OpT op) {
    ops.push_back(op);
    return WalkResult::skip();
  });
  return success(
      llvm::all_of(ops, [&](OpT op) { return succeeded(rewrite(op)); }));
}

/// Whether there is one of `OpTs` at or under `root`.
template <typename... OpTs>
bool contains(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa<OpTs...>(op) ? WalkResult::interrupt()
                                : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_DIALECT_TRANSFORMS_PASSES_H
