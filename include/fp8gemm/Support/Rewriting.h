// The ways in which passes go over the IR.

#ifndef FP8GEMM_SUPPORT_REWRITING_H
#define FP8GEMM_SUPPORT_REWRITING_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::fp8gemm {

/// Applies `patterns` once to each op under `root`. Where one does not match,
/// its reason is an error.
LogicalResult lowerWithPatterns(Operation *root, RewritePatternSet patterns);

/// The same, but the reason is a remark on a missed optimisation, which
/// `--remarks-filter-missed=CATEGORY` shows.
void optimizeWithPatterns(Operation *root, RewritePatternSet patterns,
                          StringRef category);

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

#endif // FP8GEMM_SUPPORT_REWRITING_H
