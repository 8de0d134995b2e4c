// Keeps what an exported function means, once it works on memory.

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_IMPORTFUNCTION
#include "fp8gemm/Transforms/FunctionPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isExported(func::FuncOp function) {
  auto findOwnOp = [](Operation *op) {
    return isa_and_present<Fp8gemmDialect>(op->getDialect())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return !function.walk(findOwnOp).wasInterrupted();
}

static void assertSizes(tensor::CastOp cast) {
  auto from = dyn_cast<RankedTensorType>(cast.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(cast.getType());
  if (!from || !to || cast->hasAttr(kAssertedAttrName))
    return;
  Emitter host(cast);
  for (auto [dimension, size] : llvm::enumerate(to.getShape())) {
    if (!from.isDynamicDim(dimension) || ShapedType::isDynamic(size))
      continue;
    Int actual = host.of(tensor::DimOp::create(
        host, cast.getSource(), static_cast<int64_t>(dimension)));
    cf::AssertOp::create(
        host, actual == size,
        llvm::formatv("dimension {0} of a {1} must have size {2}", dimension,
                      from, size)
            .str());
    cast->setAttr(kAssertedAttrName, host.getUnitAttr());
  }
}

static WalkResult checkLoop(LoopLikeOpInterface loop) {
  if (llvm::none_of(loop->getResultTypes(), llvm::IsaPred<TensorType>))
    return success();
  return loop->emitOpError("is a loop on tensors, which a launch plan cannot "
                           "hold; unroll it, or use --fp8gemm-lower-to-host");
}

namespace {
struct ImportFunction : fp8gemm::impl::ImportFunctionBase<ImportFunction> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!isExported(function))
      return markAllAnalysesPreserved();
    if (function.walk(checkLoop).wasInterrupted())
      return signalPassFailure();
    constexpr StringLiteral kWritable =
        bufferization::BufferizationDialect::kWritableAttrName;
    for (BlockArgument argument : function.getArguments())
      if (isa<TensorType>(argument.getType()) &&
          !function.getArgAttr(argument.getArgNumber(), kWritable))
        function.setArgAttr(argument.getArgNumber(), kWritable,
                            BoolAttr::get(&getContext(), false));
    function.walk(assertSizes);
  }
};
} // namespace
