// Upstream's folders trust the ops that read or refine a shape, since a wrong
// one is undefined behaviour to them. Its conversions trust a vector's size
// too.

#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Pipelines/Passes.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CHECKSHAPEOPS
#include "fp8gemm/Pipelines/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult checkDim(ShapedDimOpInterface dim) {
  auto type = cast<ShapedType>(dim.getShapedValue().getType());
  std::optional<int64_t> index = getConstantIntValue(dim.getDimension());
  if (index && type.hasRank() && *index >= 0 && *index < type.getRank())
    return success();
  return dim->emitOpError("needs a constant index within the rank of ") << type;
}

static LogicalResult checkCast(Operation *cast, bool onlyForgets) {
  if (onlyForgets || cast->hasAttr(kAssertedAttrName))
    return success();
  return cast->emitOpError(
      "makes a dynamic size or stride static, which no launch would check; "
      "give the function's argument the static type instead");
}

/// A vector is lowered element by element, so a huge one would take all of the
/// compiler's memory. A tile is a CTA's, and any other vector a thread's.
static LogicalResult checkVector(Operation *op, VectorType type) {
  bool isTile = type.getRank() == 2 &&
                !op->getParentOfType<LaunchThreadsOp>() &&
                !op->getParentOfType<gpu::GPUModuleOp>();
  uint64_t mostBytes =
      sizeof(int32_t) *
      (isTile ? chip::kRegistersPerSm : chip::kMaxRegistersPerThread);
  uint64_t elements = 1;
  for (uint64_t size : type.getShape())
    elements = llvm::SaturatingMultiply(elements, size);
  if (elements > mostBytes)
    return op->emitOpError("gives a ")
           << type << ", which no registers can hold";
  return success();
}

static WalkResult checkShapeOp(Operation *op) {
  for (Type type : op->getResultTypes())
    if (auto vector = dyn_cast<VectorType>(type);
        vector && failed(checkVector(op, vector)))
      return failure();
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
struct CheckShapeOps : fp8gemm::impl::CheckShapeOpsBase<CheckShapeOps> {
  void runOnOperation() override {
    if (getOperation()->walk(checkShapeOp).wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
