// PyTorch computes 16-bit ops in FP32, but torch-mlir exports them in 16 bits.
// The kernels do what the IR says, so this points out where that matters.

#include "fp8gemm/Pipelines/Passes.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CHECKPRECISION
#include "fp8gemm/Pipelines/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Fewer terms of bf16 are not much worse than one rounding. Two of f16 can
/// overflow.
constexpr int64_t kMostHarmlessTerms = 16;

static bool isLong(linalg::LinalgOp op) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  double terms = 1;
  for (unsigned loop : loops) {
    if (ShapedType::isDynamic(sizes[loop]))
      return true;
    terms *= static_cast<double>(sizes[loop]);
  }
  return terms > kMostHarmlessTerms;
}

/// A contraction has two inputs, and is raised to a matmul that sums in FP32.
static void checkSum(linalg::LinalgOp op) {
  SmallVector<Operation *> combiners;
  if (op.getNumDpsInputs() != 1 || op.getNumDpsInits() != 1 ||
      !matchReduction(op.getRegionOutputArgs(), 0, combiners))
    return;
  auto sum = dyn_cast<arith::AddFOp>(combiners.front());
  if (sum && op.getNumReductionLoops() != 0 &&
      (sum.getType().isF16() || (sum.getType().isBF16() && isLong(op))))
    emitWarning(op.getLoc())
        << "this sum is kept in " << sum.getType()
        << ", so it may overflow or lose terms; convert the input of the sum, "
           "mean, norm or softmax to f32 before exporting";
}

static std::optional<APFloat> findHalfConstant(Value value) {
  if (!value.getType().isF16())
    return std::nullopt;
  if (auto cast = value.getDefiningOp<arith::TruncFOp>())
    value = cast.getIn();
  APFloat constant(0.0);
  if (!matchPattern(value, m_ConstantFloat(&constant)) || constant.isZero())
    return std::nullopt;
  bool losesInfo = false;
  constant.convert(APFloat::IEEEhalf(), APFloat::rmNearestTiesToEven,
                   &losesInfo);
  return constant;
}

/// As a tensor's scale is, when it meets the tensor's f16 values.
static bool isNarrowedScalar(linalg::LinalgOp op, Value value) {
  auto cast = value.getDefiningOp<arith::TruncFOp>();
  if (!cast || !value.getType().isF16())
    return false;
  auto argument = dyn_cast<BlockArgument>(cast.getIn());
  return argument && argument.getOwner() == op.getBlock() &&
         op.getRank(op.getMatchingOpOperand(argument)) == 0;
}

static void checkFactors(linalg::LinalgOp op, Operation &product) {
  constexpr StringLiteral kAdvice =
      "; convert the other operand to f32 before exporting";
  for (Value operand : product.getOperands()) {
    if (std::optional<APFloat> factor = findHalfConstant(operand);
        factor && !factor->isNormal())
      emitWarning(product.getLoc())
          << "a constant factor is " << factor->convertToDouble()
          << " in f16, outside its normal range" << kAdvice;
    if (isNarrowedScalar(op, operand))
      emitWarning(product.getLoc())
          << "a scalar factor is narrowed to f16, which may not hold it"
          << kAdvice;
  }
}

namespace {
struct CheckPrecision : fp8gemm::impl::CheckPrecisionBase<CheckPrecision> {
  void runOnOperation() override {
    getOperation()->walk([](linalg::LinalgOp op) {
      checkSum(op);
      for (Operation &scalar : *op.getBlock())
        if (isa<arith::MulFOp, arith::DivFOp>(scalar))
          checkFactors(op, scalar);
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
