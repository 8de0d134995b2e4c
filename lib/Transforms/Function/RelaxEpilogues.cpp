// Lets epilogues use the GPU's approximate instructions.

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_RELAXEPILOGUES
#include "fp8gemm/Transforms/FunctionPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static void relax(MatmulOpInterface matmul) {
  if (getElementTypeOrSelf(matmul.getD()).isF32())
    return;
  matmul.getEpilogue().walk([](arith::ArithFastMathInterface op) {
    if (isa<arith::DivFOp, math::ErfOp, math::ExpOp, math::TanhOp>(*op))
      op->setAttr(op.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(
                      op.getContext(), op.getFastMathFlagsAttr().getValue() |
                                           arith::FastMathFlags::afn));
  });
}

namespace {
struct RelaxEpilogues : fp8gemm::impl::RelaxEpiloguesBase<RelaxEpilogues> {
  using Base::Base;

  void runOnOperation() override {
    if (ignoreRounding)
      getOperation().walk(relax);
  }
};
} // namespace
