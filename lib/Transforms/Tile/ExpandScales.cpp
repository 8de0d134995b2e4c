// Spells out promotion: the tensor core sums one block of K, and ordinary
// arithmetic scales that sum and adds it to the FP32 accumulator.

#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDSCALES
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult expand(ScaledDotOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  VectorType type = op.getType();

  // The scales come first. Were they read after the product has started, ptxas
  // would put the latency of that read between two WGMMAs.
  SmallVector<Value> scales;
  if (Value rows = op.getLhsScales())
    scales.push_back(SpreadOp::create(builder, type, rows, Axis::Rows));
  if (Value columns = op.getRhsScales())
    scales.push_back(SpreadOp::create(builder, type, columns, Axis::Columns));
  Value product =
      DotOp::create(builder, type, op.getLhs(), op.getRhs(),
                    /*addend=*/Value(), op.getFirst(), op.getDepth());

  if (scales.empty()) {
    rewriter.replaceOpWithNewOp<arith::AddFOp>(op, product, op.getTotal());
    return success();
  }
  Value scale = scales.front();
  if (scales.size() == 2)
    scale = arith::MulFOp::create(builder, scale, scales.back());
  rewriter.replaceOpWithNewOp<math::FmaOp>(op, product, scale, op.getTotal());
  return success();
}

namespace {
struct ExpandScales : fp8gemm::impl::ExpandScalesBase<ExpandScales> {
  LogicalResult runStep() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expand);
    return lowerWithPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
