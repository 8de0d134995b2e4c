// Bufferization gives each intermediate dense rows. This gives it the strides
// that its kernels want.

#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LAYOUTINTERMEDIATES
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool takesAnyStrides(Operation *op) {
  return isa<DestinationStyleOpInterface>(op) || isLevel0(op) ||
         isa<GatherRowsOp, memref::CopyOp, memref::DimOp, memref::DeallocOp>(
             op);
}

static bool isScalesOfRows(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getRank() == 2 &&
         llvm::any_of(buffer.getUsers(), [&](Operation *user) {
           auto matmul = dyn_cast<MatmulOpInterface>(user);
           return matmul && matmul.getAScales() == buffer &&
                  matmul.getAScaling().getRows() == 1 &&
                  !fitsExponentWords(matmul.getAScaling(),
                                     getElementTypeOrSelf(buffer));
         });
}

static LogicalResult layOut(memref::AllocOp alloc, PatternRewriter &rewriter) {
  MemRefType type = alloc.getType();
  // No matmul takes more than three dimensions, and a plan needs those dense.
  if (type.getRank() < 2 || type.getRank() > 3 ||
      !type.getLayout().isIdentity() ||
      !isa<FloatType>(type.getElementType()) ||
      !llvm::all_of(alloc->getUsers(), takesAnyStrides))
    return failure();

  auto innermostFirst =
      llvm::to_vector(llvm::reverse(llvm::seq(type.getRank())));
  if (isScalesOfRows(alloc))
    std::swap(innermostFirst[0], innermostFirst[1]);
  int64_t unit = chip::kTmaAlignment * CHAR_BIT / type.getElementTypeBitWidth();

  Emitter host(alloc, rewriter);
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes(),
                            strides(sizes.size());
  Int stride = host.index(1);
  for (int64_t dimension : innermostFirst) {
    strides[dimension] = getAsOpFoldResult(Value(stride));
    Int size = host.of(
        getValueOrCreateConstantIndexOp(host, host.getLoc(), sizes[dimension]));
    stride = stride * (dimension == innermostFirst.front()
                           ? size.ceilDiv(unit) * unit
                           : size);
  }
  auto [staticStrides, dynamicStrides] = decomposeMixedValues(strides);
  auto layout = StridedLayoutAttr::get(type.getContext(), 0, staticStrides);
  rewriter.replaceOpWithNewOp<memref::AllocOp>(
      alloc, MemRefType(MemRefType::Builder(type).setLayout(layout)),
      alloc.getDynamicSizes(), dynamicStrides);
  return success();
}

namespace {
struct LayOutIntermediates
    : fp8gemm::impl::LayOutIntermediatesBase<LayOutIntermediates> {
  LogicalResult runStep() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(layOut);
    optimizeWithPatterns(getOperation(), std::move(patterns),
                         "lay-out-intermediates");
    return success();
  }
};
} // namespace
