// Spells out promotion: the tensor core sums one block of K, and ordinary
// arithmetic scales that sum and adds it to the FP32 accumulator.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/Quantization.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDSCALES
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Spreads `scales` over the product. Of words, it takes that product's byte.
static Value spreadScales(ImplicitLocOpBuilder &builder, ScaledDotOp op,
                          TypedValue<VectorType> scales, Axis axis) {
  auto type = op.getType().clone(scales.getType().getElementType());
  Value spread = SpreadOp::create(builder, type, scales, axis);
  if (type.getElementType().isF32())
    return spread;
  auto shift = static_cast<int32_t>(op.getFirst() / chip::kMmaDepth * CHAR_BIT);
  Value shifted = arith::ShRUIOp::create(
      builder, spread,
      arith::ConstantOp::create(builder, DenseElementsAttr::get(type, shift)));
  return quantization::widenScale(
      builder, arith::TruncIOp::create(builder, type.clone(builder.getI8Type()),
                                       shifted));
}

static LogicalResult expand(ScaledDotOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  VectorType type = op.getType();

  // The scales come first. Were they read after the product has started, ptxas
  // would put the latency of that read between two WGMMAs.
  SmallVector<Value> scales;
  if (auto rows = op.getLhsScales())
    scales.push_back(spreadScales(builder, op, rows, Axis::Rows));
  if (auto columns = op.getRhsScales())
    scales.push_back(spreadScales(builder, op, columns, Axis::Columns));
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
