// Leaves a result in the argument that it is, even for a public function.

#include "fp8gemm/Host/Passes.h"

#include "mlir/Dialect/Bufferization/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DROPARGUMENTRESULTS
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;

/// Upstream folds this only where each group has at most one dynamic size.
static void foldRoundTrip(memref::ExpandShapeOp op) {
  auto collapse = op.getSrc().getDefiningOp<memref::CollapseShapeOp>();
  if (!collapse || collapse.getSrcType() != op.getType() ||
      collapse.getReassociation() != op.getReassociation())
    return;
  for (auto [axis, size] : llvm::enumerate(op.getMixedOutputShape())) {
    if (!op.getType().isDynamicDim(axis))
      continue;
    auto value = dyn_cast<Value>(size);
    auto dim = value ? value.getDefiningOp<memref::DimOp>() : nullptr;
    if (!dim || dim.getSource() != collapse.getSrc() ||
        dim.getConstantIndex() != static_cast<int64_t>(axis))
      return;
  }
  IRRewriter(op).replaceOp(op, collapse.getSrc());
}

namespace {
struct DropArgumentResults
    : fp8gemm::impl::DropArgumentResultsBase<DropArgumentResults> {
  void runOnOperation() override {
    getOperation().walk(foldRoundTrip);
    auto exported =
        llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(),
                               [](func::FuncOp op) { return op.isPublic(); });
    for (func::FuncOp function : exported)
      function.setPrivate();
    if (failed(bufferization::dropEquivalentBufferResults(getOperation())))
      signalPassFailure();
    for (func::FuncOp function : exported)
      function.setPublic();
  }
};
} // namespace
