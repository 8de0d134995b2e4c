// Leaves a result in the argument that it is, even for a public function.

#include "fp8gemm/Host/Passes.h"

#include "mlir/Dialect/Bufferization/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DROPARGUMENTRESULTS
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;

namespace {
struct DropArgumentResults
    : fp8gemm::impl::DropArgumentResultsBase<DropArgumentResults> {
  void runOnOperation() override {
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
