// Computes D^T = B * A^T instead. Every value of the output is transposed, and
// nothing after this pass needs to know which operand is which.

#include "fp8gemm/Dialect/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SWAPOPERANDS
#include "fp8gemm/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Whether `value` is a tile of the output, and not an operand or its scales.
static bool isOutput(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type && type.getRank() == 2 &&
         (!type.getElementType().isFloat(8) ||
          llvm::any_of(value.getUsers(), llvm::IsaPred<StoreOp>));
}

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
    if (!isOutput(operand.get()))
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
  for (Value result : llvm::make_filter_range(op->getResults(), isOutput))
    result.setType(transpose(result.getType()));
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([](ScaledDotOp dot) {
        OpBuilder builder(dot);
        dot.replaceAllUsesWith(Value(ScaledDotOp::create(
            builder, dot.getLoc(), dot.getTotal(), dot.getRhs(),
            dot.getRhsScales(), dot.getLhs(), dot.getLhsScales())));
        dot.erase();
        return success();
      })
      .Case([](DotOp dot) {
        dot->setOperands(0, 2, {dot.getRhs(), dot.getLhs()});
        return success();
      })
      .Case<BlockMaxOp, IotaOp, SpreadOp>([](auto along) {
        along.setAxis(along.getAxis() == Axis::Rows ? Axis::Columns
                                                    : Axis::Rows);
        return success();
      })
      .Case<LoadOp, StoreOp>([](auto access) {
        access.setTransposed(true);
        return success();
      })
      .Case([](scf::ForOp loop) {
        for (auto [carried, result] :
             llvm::zip(loop.getRegionIterArgs(), loop.getResults()))
          carried.setType(result.getType());
        return success();
      })
      .Case<scf::IfOp, scf::YieldOp, SumSplitsOp>(
          [](auto) { return success(); })
      .Default([](Operation *other) -> LogicalResult {
        if (!OpTrait::hasElementwiseMappableTraits(other))
          return other->emitOpError("cannot be swapped");
        return success();
      });
}

static LogicalResult swapOperands(ForEachTileOp tile) {
  // Hand-written IR, or IR that has been here before, may be transposed
  // already.
  bool isUpright = false;
  tile.walk([&](StoreOp store) { isUpright |= !store.getTransposed(); });
  if (!tile->getParentOfType<LaunchOp>().getSchedule().getSwap() || !isUpright)
    return success();

  SmallVector<Operation *> ops;
  tile.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    SplatElementsAttr splat;
    if (!matchPattern(op, m_Constant(&splat)) &&
        (llvm::any_of(op->getOperands(), isOutput) ||
         llvm::any_of(op->getResults(), isOutput)))
      ops.push_back(op);
  });
  return success(llvm::all_of(ops, [&](Operation *op) {
    return succeeded(transposeConstants(op, tile)) &&
           succeeded(transposeOp(op));
  }));
}

namespace {
struct SwapOperands : fp8gemm::impl::SwapOperandsBase<SwapOperands> {
  void runOnOperation() override {
    if (failed(rewriteEach<ForEachTileOp>(getOperation(), swapOperands)))
      signalPassFailure();
  }
};
} // namespace
