// Brings what front ends emit into the few forms that raising knows.

#include "Normalize.h"

#include "fp8gemm/Conversion/LinalgPasses.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_NORMALIZE
#include "fp8gemm/Conversion/LinalgPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static FrozenRewritePatternSet getPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  auto isCanonicalized = [](Dialect &dialect) {
    return isa<affine::AffineDialect, arith::ArithDialect,
               cf::ControlFlowDialect, linalg::LinalgDialect,
               tensor::TensorDialect>(dialect);
  };
  for (Dialect *dialect : context->getLoadedDialects())
    if (isCanonicalized(*dialect))
      dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    if (isCanonicalized(op.getDialect()))
      op.getCanonicalizationPatterns(patterns, context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  // PyTorch's `amax` computes an argmax too.
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  populateUnfusingPatterns(patterns);
  populateViewPatterns(patterns);
  populateBodyPatterns(patterns);
  populateConstantPatterns(patterns);
  return patterns;
}

void mlir::fp8gemm::normalize(func::FuncOp function) {
  FrozenRewritePatternSet patterns = getPatterns(function.getContext());
  auto simplify = [&] {
    // Stopping early would only leave less to raise.
    (void)applyPatternsGreedily(function, patterns);
    IRRewriter rewriter(function.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
  };
  simplify();
  // Folding shows more of the sizes, and they leave more to fold.
  for (int round = 0; round < 2; ++round) {
    normalizeSizes(function);
    simplify();
  }
}

namespace {
struct Normalize : fp8gemm::impl::NormalizeBase<Normalize> {
  void runOnOperation() override { normalize(getOperation()); }
};
} // namespace
