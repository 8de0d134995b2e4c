// Spells out the strides of the reshapes that upstream cannot lower.

#include "fp8gemm/Host/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERDYNAMICRESHAPES
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool hasSeveralDynamicSizes(memref::ExpandShapeOp op) {
  auto isDynamic = [&](int64_t axis) {
    return op.getType().isDynamicDim(axis);
  };
  return llvm::any_of(op.getReassociationIndices(),
                      [&](ArrayRef<int64_t> group) {
                        return llvm::count_if(group, isDynamic) > 1;
                      });
}

static void lower(memref::ExpandShapeOp op) {
  IRRewriter rewriter(op);
  auto source = memref::ExtractStridedMetadataOp::create(rewriter, op.getLoc(),
                                                         op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  AffineExpr product =
      rewriter.getAffineSymbolExpr(0) * rewriter.getAffineSymbolExpr(1);
  for (auto [group, inner] : llvm::zip_equal(
           op.getReassociationIndices(), source.getConstifiedMixedStrides())) {
    strides[group.back()] = inner;
    for (int64_t axis : llvm::reverse(llvm::drop_begin(group)))
      strides[axis - 1] = affine::makeComposedFoldedAffineApply(
          rewriter, op.getLoc(), product, {strides[axis], sizes[axis]});
  }
  // The sizes may be constants where the type has none.
  Value view = memref::ReinterpretCastOp::create(
      rewriter, op.getLoc(), source.getBaseBuffer(),
      source.getConstifiedMixedOffset(), sizes, strides);
  rewriter.replaceOpWithNewOp<memref::CastOp>(op, op.getType(), view);
}

namespace {
struct LowerDynamicReshapes
    : fp8gemm::impl::LowerDynamicReshapesBase<LowerDynamicReshapes> {
  void runOnOperation() override {
    getOperation().walk([](memref::ExpandShapeOp op) {
      if (hasSeveralDynamicSizes(op))
        lower(op);
    });
  }
};
} // namespace
