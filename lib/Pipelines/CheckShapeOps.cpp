// Upstream's folders trust the ops that read or refine a shape, since a wrong
// one is undefined behaviour to them.

#include "Checks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

static LogicalResult checkDim(ShapedDimOpInterface dim) {
  auto type = cast<ShapedType>(dim.getShapedValue().getType());
  std::optional<int64_t> index = getConstantIntValue(dim.getDimension());
  if (index && type.hasRank() && *index >= 0 && *index < type.getRank())
    return success();
  return dim->emitOpError("needs a constant index within the rank of ") << type;
}

static LogicalResult checkCast(Operation *cast, bool onlyForgets) {
  if (onlyForgets)
    return success();
  return cast->emitOpError(
      "makes a dynamic size or stride static, which no launch would check; "
      "give the function's argument the static type instead");
}

static WalkResult check(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<memref::DimOp, tensor::DimOp>(checkDim)
      .Case([](memref::CastOp cast) {
        return checkCast(cast, memref::CastOp::canFoldIntoConsumerOp(cast));
      })
      .Case([](tensor::CastOp cast) {
        return checkCast(cast, tensor::canFoldIntoConsumerOp(cast));
      })
      .Default(success());
}

namespace {
struct CheckShapeOps : PassWrapper<CheckShapeOps, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckShapeOps)

  StringRef getArgument() const override { return "fp8gemm-check-shape-ops"; }
  StringRef getDescription() const override {
    return "Refuses a dim or a cast that may not hold at run time";
  }
  void runOnOperation() override {
    if (getOperation()->walk(check).wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace

std::unique_ptr<Pass> mlir::fp8gemm::createCheckShapeOps() {
  return std::make_unique<CheckShapeOps>();
}
