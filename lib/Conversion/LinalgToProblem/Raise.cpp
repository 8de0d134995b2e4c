// Offers each linalg op to the recognisers.

#include "Raise.h"

#include "Trial.h"
#include "fp8gemm/Conversion/LinalgPasses.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_RAISE
#include "fp8gemm/Conversion/LinalgPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct Raise : fp8gemm::impl::RaiseBase<Raise> {
  using Base::Base;

  void runOnOperation() override {
    (void)rewriteEach<linalg::LinalgOp>(
        getOperation(), [&](linalg::LinalgOp op) {
          std::string reason;
          if (succeeded(raiseQuantize(op, ignoreRounding, reason)) ||
              succeeded(raiseMatmul(op, ignoreRounding, reason)))
            op.erase();
          else if (explain && !reason.empty())
            emitRemark(op.getLoc(), "not raised: ") << reason;
          return success();
        });
    resolveSizes(getOperation());
  }
};
} // namespace
