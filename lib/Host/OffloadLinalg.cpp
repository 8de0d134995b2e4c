// Sends the linalg ops among kernels to the device too, and names what stays.

#include "Outline.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Conversion/MemoryBoundPasses.h"
#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Host/Passes.h"
#include "fp8gemm/Support/KernelMath.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_OFFLOADLINALG
#include "fp8gemm/Host/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool canRunInKernel(Operation &op) {
  if (isa<linalg::IndexOp, linalg::YieldOp, memref::LoadOp, memref::DimOp,
          affine::AffineApplyOp>(op) ||
      canComputeInEpilogue(&op))
    return true;
  Type unsupported = findUnsupportedType(&op);
  if (!unsupported || !isFp8(unsupported))
    return false;
  if (auto rounding = dyn_cast<arith::TruncFOp>(op))
    return !rounding.getRoundingmode() && !rounding.getIn().getType().isF64();
  return isa<arith::BitcastOp, arith::ConstantOp, arith::ExtFOp,
             arith::SelectOp>(op);
}

/// Why the runtime could not hand `value` to a kernel, or nothing.
static StringRef findObstacle(Value value) {
  auto type = dyn_cast<MemRefType>(value.getType());
  if (!type)
    return matchPattern(value, m_Constant())
               ? ""
               : "it uses a scalar that the host computes";
  if (type.getRank() > FP8GEMM_MAX_RANK || !type.isStrided() ||
      type.getMemorySpace() || !isArgumentElement(type.getElementType()))
    return "a kernel takes at most 3 dimensions of f8E4M3FN, f8E5M2, "
           "f8E8M0FNU, bf16, f16, f32, i32 or i64";
  while (auto view = value.getDefiningOp<ViewLikeOpInterface>())
    value = view.getViewSource();
  Operation *root = value.getDefiningOp();
  if (isa_and_present<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(
          root) &&
      !canBePlaced(root))
    return "it uses memory that cannot be moved to the device";
  return {};
}

static std::string findObstacle(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() != 0 && op.getNumDpsInputs() > 1)
    return "it is a contraction; --fp8gemm-raise=explain says why it is not "
           "raised";
  for (Operation &scalar : *op.getBlock())
    if (!canRunInKernel(scalar))
      return ("a kernel cannot run its " + scalar.getName().getStringRef())
          .str();
  for (Value value : getUsedValues(op))
    if (StringRef reason = findObstacle(value); !reason.empty())
      return reason.str();
  return findObstacleToExpanding(op).str();
}

/// Returns why `op` stays on the host, or nothing if it does not.
static std::string offload(Operation *op) {
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    for (Value memref : copy->getOperands())
      if (StringRef reason = findObstacle(memref); !reason.empty())
        return reason.str();
    op = IRRewriter(op).replaceOpWithNewOp<linalg::CopyOp>(op, copy.getSource(),
                                                           copy.getTarget());
  }
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  std::string reason =
      linalgOp ? findObstacle(linalgOp) : "it is not a linalg op";
  if (reason.empty())
    op->setAttr(kOnDeviceAttrName, UnitAttr::get(op->getContext()));
  return reason;
}

namespace {
struct OffloadLinalg : fp8gemm::impl::OffloadLinalgBase<OffloadLinalg> {
  using Base::Base;

  InFlightDiagnostic announce(Location loc) {
    if (!forbidHostWork)
      return emitRemark(loc);
    signalPassFailure();
    return emitError(loc);
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    SmallVector<Operation *> work;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<linalg::LinalgOp, memref::CopyOp, memref::LoadOp,
               memref::StoreOp>(op))
        return WalkResult::advance();
      work.push_back(op);
      return WalkResult::skip();
    });
    if (getLevel0Ops(function).empty()) {
      if (llvm::any_of(work, llvm::IsaPred<linalg::LinalgOp>))
        announce(function.getLoc())
            << "all of '" << function.getName()
            << "' runs on the host: it has no op that was raised";
      return;
    }
    for (Operation *op : work)
      if (std::string reason = offload(op); !reason.empty())
        announce(op->getLoc())
            << "'" << op->getName() << "' runs on the host: " << reason;
  }
};
} // namespace
