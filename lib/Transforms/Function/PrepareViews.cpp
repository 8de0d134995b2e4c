// Lets bufferization take views without a copy.

#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Utils/Alignment.h"
#include "fp8gemm/Support/Rewriting.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PREPAREVIEWS
#include "fp8gemm/Transforms/FunctionPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isView(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractSliceOp>(op);
}

/// Whether an op that satisfies `matches` uses the memory that `tensor` will
/// be in, if every op writes in place.
static bool reaches(Value tensor, function_ref<bool(Operation *)> matches) {
  SetVector<Value> aliases;
  aliases.insert(tensor);
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (OpOperand &use : aliases[next].getUses()) {
      Operation *user = use.getOwner();
      if (matches(user))
        return true;
      auto writer = dyn_cast<DestinationStyleOpInterface>(user);
      if (isView(user))
        aliases.insert(user->getResult(0));
      else if (writer && writer.isDpsInit(&use))
        aliases.insert(writer.getTiedOpResult(&use));
    }
  }
  return false;
}

static void requireDense(func::FuncOp function, BlockArgument argument) {
  constexpr StringLiteral kLayout =
      bufferization::BufferizationDialect::kBufferLayoutAttrName;
  auto type = dyn_cast<RankedTensorType>(argument.getType());
  if (type && !function.getArgAttr(argument.getArgNumber(), kLayout) &&
      (type.getRank() > FP8GEMM_MAX_RANK ||
       reaches(argument, llvm::IsaPred<tensor::CollapseShapeOp>)))
    function.setArgAttr(argument.getArgNumber(), kLayout,
                        AffineMapAttr::get(AffineMap::getMultiDimIdentityMap(
                            type.getRank(), function.getContext())));
}

/// Two values in one buffer could not each have the layout that suits it.
static void giveEachUseItsOwn(tensor::EmptyOp empty) {
  for (OpOperand &use : llvm::make_early_inc_range(empty->getUses()))
    if (!empty->hasOneUse())
      use.set(OpBuilder(use.getOwner()).clone(*empty)->getResult(0));
}

static bool hasUnalignedRows(ShapedType type) {
  int64_t columns = type.getShape().back();
  return ShapedType::isDynamic(columns) ||
         columns * type.getElementTypeBitWidth() %
                 (chip::kTmaAlignment * CHAR_BIT) !=
             0;
}

static void markUnalignedOutput(MatmulOpInterface matmul) {
  Value d = matmul.getD();
  if (!isa<TensorType>(d.getType()) || matmul.getScheduleAttr())
    return;
  // The caller may pad an argument's rows, as the compiler does those of an
  // intermediate, but only if it has no views.
  Value root = d;
  while (auto writer = root.getDefiningOp<DestinationStyleOpInterface>())
    root = writer.getTiedOpOperand(cast<OpResult>(root))->get();
  auto fixesRows = [&](Operation *user) {
    return isView(user) ||
           (isa<func::ReturnOp>(user) && !isa<BlockArgument>(root));
  };
  bool mayBeDense = isView(root.getDefiningOp()) || reaches(root, fixesRows);
  if (mayBeUnalignedSlice(root) ||
      (mayBeDense && hasUnalignedRows(cast<ShapedType>(d.getType()))))
    matmul->setAttr("unaligned_output", UnitAttr::get(matmul.getContext()));
}

namespace {
struct PrepareViews : fp8gemm::impl::PrepareViewsBase<PrepareViews> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    SmallVector<Operation *> views;
    function.walk([&](Operation *op) {
      if (isView(op) && op->getOperand(0).getDefiningOp<tensor::EmptyOp>())
        views.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    tensor::populateFoldTensorEmptyPatterns(patterns);
    std::ignore = applyOpPatternsGreedily(views, std::move(patterns));
    function.walk(giveEachUseItsOwn);
    IRRewriter rewriter(function);
    if (contains<tensor::InsertSliceOp>(function) &&
        failed(bufferization::eliminateEmptyTensors(rewriter, function)))
      return signalPassFailure();

    for (BlockArgument argument : function.getArguments())
      requireDense(function, argument);
    function.walk(markUnalignedOutput);
  }
};
} // namespace
