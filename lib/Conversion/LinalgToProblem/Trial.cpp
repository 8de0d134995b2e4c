// For passes that build an op on trial, and then clear away what is left over.

#include "Trial.h"

#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/Threading.h"

namespace mlir::fp8gemm {

static RewritePatternSet getSizePatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  return patterns;
}

void resolveSizes(Operation *root) {
  // Stopping early would only leave less to fold.
  (void)applyPatternsGreedily(root, getSizePatterns(root->getContext()));
}

void resolveOperandSizes(Operation *op) {
  SmallVector<Operation *> sizes;
  for (Value operand : op->getOperands())
    if (auto size = operand.getDefiningOp<tensor::DimOp>())
      sizes.push_back(size);
  (void)applyOpPatternsGreedily(
      sizes, getSizePatterns(op->getContext()),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

std::optional<std::string> getVerifierError(Operation *op) {
  std::optional<std::string> message;
  // The handler is the context's, so it also hears the passes of other threads.
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler handler(op->getContext(), [&](Diagnostic &error) {
    if (llvm::get_threadid() != thread)
      return failure();
    message = error.str();
    return success();
  });
  return succeeded(verify(op)) ? std::nullopt : message;
}

} // namespace mlir::fp8gemm
