// Makes each result an argument, or the whole of a buffer of its own.

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Rewriting.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PLACERESULTS
#include "fp8gemm/Transforms/FunctionPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static Value skipReshapes(Value memref) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

/// One that was written through a view of its rows counts too.
static bool isArgument(Value result, func::FuncOp function) {
  auto argument = dyn_cast<BlockArgument>(skipReshapes(result));
  if (!argument || isa<BlockArgument>(skipCasts(result)))
    return static_cast<bool>(argument);
  auto writable = function.getArgAttrOfType<BoolAttr>(
      argument.getArgNumber(),
      bufferization::BufferizationDialect::kWritableAttrName);
  return (!writable || writable.getValue()) &&
         cast<ShapedType>(argument.getType()).getShape() ==
             cast<ShapedType>(result.getType()).getShape();
}

static void placeResults(func::ReturnOp op, func::FuncOp function) {
  DenseSet<Value> outputs;
  for (OpOperand &result : op->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(result.get().getType());
    if (!type || isArgument(result.get(), function))
      continue;
    auto alloc = skipReshapes(result.get()).getDefiningOp<memref::AllocOp>();
    if (alloc && alloc.getType().getLayout().isIdentity() &&
        outputs.insert(alloc).second)
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value output = memref::AllocOp::create(
        builder, memref::getMixedSizes(builder, op.getLoc(), result.get()),
        type.getElementType());
    memref::CopyOp::create(builder, result.get(), output);
    result.set(output);
  }
  function.setType(FunctionType::get(
      op.getContext(), function.getArgumentTypes(), op.getOperandTypes()));
}

/// An insertion of what was computed in place copies a slice onto itself.
static bool isSameView(Value x, Value y) {
  Operation *left = x.getDefiningOp(), *right = y.getDefiningOp();
  return x == y || (isa_and_present<memref::SubViewOp>(left) && right &&
                    OperationEquivalence::isEquivalentTo(
                        left, right, OperationEquivalence::exactValueMatch,
                        nullptr, OperationEquivalence::IgnoreLocations));
}

/// The one value of a constant, if it has only one.
static TypedAttr findSplat(Value memref) {
  memref = skipReshapes(memref);
  if (auto slice = memref.getDefiningOp<memref::SubViewOp>())
    return findSplat(slice.getSource());
  auto constant = memref.getDefiningOp<memref::GetGlobalOp>();
  if (!constant)
    return nullptr;
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      constant, constant.getNameAttr());
  auto splat =
      dyn_cast_or_null<SplatElementsAttr>(global.getInitialValueAttr());
  return splat && global.getConstant() &&
                 splat.getElementType().isSignlessIntOrFloat()
             ? splat.getSplatValue<TypedAttr>()
             : nullptr;
}

static void convertCopy(memref::CopyOp copy) {
  // `expand-copy` has a kernel for these.
  if (copy.getSource().getDefiningOp<GatherRowsOp>() ||
      !isa<MemRefType>(copy.getSource().getType()) ||
      !isa<MemRefType>(copy.getTarget().getType()))
    return;
  ImplicitLocOpBuilder builder(copy.getLoc(), copy);
  // The artifact would hold every element.
  if (TypedAttr splat = findSplat(copy.getSource()))
    linalg::FillOp::create(
        builder, arith::ConstantOp::create(builder, splat).getResult(),
        copy.getTarget());
  else if (!isSameView(copy.getSource(), copy.getTarget()))
    linalg::CopyOp::create(builder, copy.getSource(), copy.getTarget());
  copy.erase();
}

namespace {
struct PlaceResults : fp8gemm::impl::PlaceResultsBase<PlaceResults> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return markAllAnalysesPreserved();
    // Each branch on M hands its destination on, which hides what that is.
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) {
      if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
              op) ||
          (isa<scf::IfOp>(op) &&
           llvm::any_of(op->getResultTypes(), llvm::IsaPred<MemRefType>)))
        ops.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    scf::IfOp::getCanonicalizationPatterns(patterns, &getContext());
    populateAffineToStdConversionPatterns(patterns);
    std::ignore = applyOpPatternsGreedily(
        ops, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));

    if (auto op = dyn_cast<func::ReturnOp>(function.front().getTerminator()))
      placeResults(op, function);
    function.walk(convertCopy);
  }
};
} // namespace
