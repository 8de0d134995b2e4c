// Normalises a function, and offers each linalg op to the recognisers.

#include "Raise.h"

#include "Factors.h"
#include "Normalize.h"
#include "fp8gemm/Conversion/LinalgPasses.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_RAISE
#include "fp8gemm/Conversion/LinalgPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Whether each of two operands has a loop that the other lacks. Such a sum
/// does far more work than it reads, so only tensor cores are fast at it.
static bool isMatmulLike(linalg::LinalgOp op) {
  auto hasOwnLoop = [&](OpOperand *operand, OpOperand *other) {
    return llvm::any_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return op.getMatchingIndexingMap(operand).isFunctionOfDim(loop) &&
             !op.getMatchingIndexingMap(other).isFunctionOfDim(loop);
    });
  };
  for (OpOperand *left : op.getDpsInputOperands())
    for (OpOperand *right : op.getDpsInputOperands())
      if (hasOwnLoop(left, right) && hasOwnLoop(right, left))
        return !getSummand(op).empty();
  return false;
}

/// Whether any linalg op works on tensors, and whether any reads or writes FP8.
static std::pair<bool, bool> survey(func::FuncOp function) {
  bool hasTensors = false, hasFp8 = false;
  function.walk([&](linalg::LinalgOp op) {
    hasTensors |= op.hasPureTensorSemantics();
    op->walk([&](Operation *inner) {
      for (Type type : inner->getOperandTypes())
        hasFp8 |= isFp8(getElementTypeOrSelf(type));
    });
  });
  return {hasTensors, hasFp8};
}

/// Whether its elements reach anything but ops that raising has left dead.
static bool isNeeded(Operation *root) {
  SetVector<Operation *> users;
  users.insert(root);
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *op = users[next];
    if (!wouldOpBeTriviallyDead(op))
      return true;
    if (!isa<tensor::DimOp>(op))
      users.insert_range(op->getUsers());
  }
  return false;
}

namespace {
struct Raise : fp8gemm::impl::RaiseBase<Raise> {
  using Base::Base;

  void offer(linalg::LinalgOp op, decltype(raiseMatmul) recognize) {
    std::string reason;
    if (succeeded(recognize(op, ignoreRounding, reason)) || reason.empty())
      return;
    if (required && isMatmulLike(op)) {
      emitError(op.getLoc(), "not raised: ") << reason;
      signalPassFailure();
    } else if (explain) {
      emitRemark(op.getLoc(), "not raised: ") << reason;
    }
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto [hasTensors, hasFp8] = survey(function);
    if (!hasTensors || !(hasFp8 || explain || required))
      return markAllAnalysesPreserved();
    if (hasFp8)
      normalize(function);
    (void)rewriteEach<linalg::LinalgOp>(function, [&](linalg::LinalgOp op) {
      offer(op, raiseQuantize);
      return success();
    });
    // Backwards, so that a sum of each block's dot finds those still unraised.
    SmallVector<linalg::LinalgOp> sums;
    function.walk([&](linalg::LinalgOp op) {
      if (!getSummand(op).empty())
        sums.push_back(op);
    });
    for (linalg::LinalgOp op : llvm::reverse(sums))
      if (isNeeded(op))
        offer(op, raiseMatmul);
    if (hasFp8)
      normalize(function);
  }
};
} // namespace
