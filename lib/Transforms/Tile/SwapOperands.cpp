// Computes D^T = B * A^T instead. Every accumulator is transposed, and
// nothing after this pass needs to know which operand is which.

#include "fp8gemm/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SWAPOPERANDS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static VectorType transpose(Type type) {
  auto vector = cast<VectorType>(type);
  return VectorType::get({vector.getDimSize(1), vector.getDimSize(0)},
                         vector.getElementType());
}

/// A constant may have other users, so each use gets a transposed one of its
/// own.
static LogicalResult transposeConstants(Operation *op, ForEachTileOp tile) {
  for (OpOperand &operand : op->getOpOperands()) {
    SplatElementsAttr splat;
    bool isFactor = isa<DotOp, ScaledDotOp>(op) &&
                    isFp8(getElementTypeOrSelf(operand.get()));
    if (isFactor || !isAccumulator(operand.get()))
      continue;
    if (matchPattern(operand.get(), m_Constant(&splat))) {
      OpBuilder builder(op);
      operand.set(arith::ConstantOp::create(
          builder, op->getLoc(),
          splat.resizeSplat(transpose(splat.getType()))));
    } else if (!tile.getRegion().isAncestor(operand.get().getParentRegion())) {
      return op->emitOpError(
          "cannot be swapped: it uses a tile from outside its loop");
    }
  }
  return success();
}

static LogicalResult transposeOp(Operation *op) {
  for (Value result : llvm::make_filter_range(op->getResults(), isAccumulator))
    result.setType(transpose(result.getType()));
  if (auto transposable = dyn_cast<TransposableOpInterface>(op))
    transposable.transpose();
  else if (auto loop = dyn_cast<scf::ForOp>(op))
    for (auto [carried, result] :
         llvm::zip(loop.getRegionIterArgs(), loop.getResults()))
      carried.setType(result.getType());
  else if (!isa<scf::IfOp, scf::YieldOp>(op) &&
           !OpTrait::hasElementwiseMappableTraits(op))
    return op->emitOpError("cannot be swapped");
  return success();
}

static LogicalResult swapOperands(ForEachTileOp tile) {
  tile.setSwapped(true);
  SmallVector<Operation *> ops;
  tile.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    SplatElementsAttr splat;
    if (!matchPattern(op, m_Constant(&splat)) &&
        (llvm::any_of(op->getOperands(), isAccumulator) ||
         llvm::any_of(op->getResults(), isAccumulator)))
      ops.push_back(op);
  });
  return success(llvm::all_of(ops, [&](Operation *op) {
    return succeeded(transposeConstants(op, tile)) &&
           succeeded(transposeOp(op));
  }));
}

namespace {
struct SwapOperands : fp8gemm::impl::SwapOperandsBase<SwapOperands> {
  LogicalResult runStep() override {
    return lowerEach<ForEachTileOp>(swapOperands);
  }
};
} // namespace
