// Turns what raising has left into as few linalg ops as it can.

#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Dialect/IR/Level0.h"
#include "fp8gemm/Support/Rewriting.h"
#include "fp8gemm/Transforms/FunctionPasses.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SIMPLIFYLINALG
#include "fp8gemm/Transforms/FunctionPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult dropAssertion(cf::AssertOp op, PatternRewriter &rewriter) {
  if (!isa<linalg::LinalgOp>(op->getParentOp()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

/// The host cannot read a tensor, and a launch plan computes only on integers.
static bool isForDevice(Operation *op) {
  return op && op->getNumRegions() == 0 && isPure(op) &&
         !op->hasTrait<OpTrait::ConstantLike>() &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>) &&
         (isa<tensor::ExtractOp>(op) ||
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<FloatType>) ||
          llvm::any_of(op->getOperands(), [](Value operand) {
            return isa<FloatType>(operand.getType()) ||
                   operand.getDefiningOp<tensor::ExtractOp>();
          }));
}

/// Moves the computation of each scalar that the host cannot do into the body.
static LogicalResult sinkScalars(linalg::GenericOp op,
                                 PatternRewriter &rewriter) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument argument = op.getMatchingBlockArgument(input);
    if (!isa<ShapedType>(input->get().getType()) && !argument.use_empty()) {
      rewriter.replaceAllUsesWith(argument, input->get());
      return success();
    }
  }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  for (Value value : captured) {
    if (Operation *scalar = value.getDefiningOp(); isForDevice(scalar)) {
      rewriter.setInsertionPointToStart(op.getBody());
      rewriter.replaceOpUsesWithinBlock(
          scalar, rewriter.clone(*scalar)->getResults(), op.getBody());
      return success();
    }
  }
  return failure();
}

static LogicalResult expandGenerate(tensor::GenerateOp op,
                                    PatternRewriter &rewriter) {
  RankedTensorType type = op.getType();
  Value empty = tensor::EmptyOp::create(rewriter, op.getLoc(), type,
                                        op.getDynamicExtents());
  auto body = [&](OpBuilder &builder, Location loc, ValueRange) {
    IRMapping mapping;
    Block &block = op.getBody().front();
    for (BlockArgument index : block.getArguments())
      mapping.map(index,
                  linalg::IndexOp::create(builder, loc, index.getArgNumber()));
    for (Operation &scalar : block.without_terminator())
      builder.clone(scalar, mapping);
    linalg::YieldOp::create(
        builder, loc,
        mapping.lookupOrDefault(block.getTerminator()->getOperand(0)));
  };
  rewriter.replaceOpWithNewOp<linalg::GenericOp>(
      op, type, ValueRange(), empty,
      rewriter.getMultiDimIdentityMap(type.getRank()),
      SmallVector<utils::IteratorType>(type.getRank(),
                                       utils::IteratorType::parallel),
      body);
  return success();
}

/// As views, which need no shape in memory.
static LogicalResult expandReshape(tensor::ReshapeOp op,
                                   PatternRewriter &rewriter) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to || from.getRank() == 0 || to.getRank() == 0)
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  auto wholeGroup = [](RankedTensorType type) {
    return SmallVector<ReassociationIndices>{
        llvm::to_vector<2>(llvm::seq(type.getRank()))};
  };
  SmallVector<OpFoldResult> sizes;
  for (auto [dimension, size] : llvm::enumerate(to.getShape())) {
    if (ShapedType::isStatic(size)) {
      sizes.push_back(builder.getIndexAttr(size));
      continue;
    }
    Value position = arith::ConstantIndexOp::create(
        builder, static_cast<int64_t>(dimension));
    Value given =
        builder.createOrFold<tensor::ExtractOp>(op.getShape(), position);
    if (!given.getType().isIndex())
      given =
          arith::IndexCastOp::create(builder, builder.getIndexType(), given);
    sizes.push_back(given);
  }
  Value flat = builder.createOrFold<tensor::CollapseShapeOp>(op.getSource(),
                                                             wholeGroup(from));
  flat = builder.createOrFold<tensor::CastOp>(
      to.clone(to.hasStaticShape() ? to.getNumElements()
                                   : ShapedType::kDynamic),
      flat);
  rewriter.replaceOpWithNewOp<tensor::ExpandShapeOp>(op, to, flat,
                                                     wholeGroup(to), sizes);
  return success();
}

/// Bufferization takes cubic time in the number of writes to one tensor.
constexpr size_t kMaxPiecesInPlace = 32;

/// As insertions, so that each piece can be computed in its place.
static LogicalResult expandConcat(tensor::ConcatOp op,
                                  PatternRewriter &rewriter) {
  if (op.getInputs().size() > kMaxPiecesInPlace)
    return failure();
  rewriter.replaceOp(op, *op.decomposeOperation(rewriter));
  return success();
}

/// A longer one is put together in parts, which are then copied.
static void splitConcat(tensor::ConcatOp op) {
  IRRewriter rewriter(op);
  SmallVector<Value> parts;
  for (ValueRange rest = op.getInputs(); !rest.empty();) {
    ValueRange pieces = rest.take_front(kMaxPiecesInPlace);
    rest = rest.drop_front(pieces.size());
    auto part =
        tensor::ConcatOp::create(rewriter, op.getLoc(), op.getDim(), pieces);
    parts.push_back(part.decomposeOperation(rewriter)->front());
    part.erase();
  }
  op.getInputsMutable().assign(parts);
}

/// Reads the source of a reshape that only adds dimensions of size 1, so that
/// its producer can fuse. Upstream's patterns do not take a source of rank 0.
static LogicalResult skipUnitDimensions(linalg::GenericOp op,
                                        PatternRewriter &rewriter) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto expand = input->get().getDefiningOp<tensor::ExpandShapeOp>();
    if (!expand || !expand.getSrc().getDefiningOp<linalg::LinalgOp>())
      continue;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    AffineMap &map = maps[input->getOperandNumber()];
    SmallVector<unsigned> kept;
    for (ReassociationIndices group : expand.getReassociationIndices()) {
      int64_t first = group.front();
      llvm::erase_if(group, [&](int64_t dimension) {
        return expand.getResultType().getDimSize(dimension) == 1;
      });
      llvm::append_range(kept,
                         group.empty() ? ArrayRef(first) : ArrayRef(group));
    }
    map = map.getSubMap(kept);
    if (map.getNumResults() != expand.getSrcType().getRank() ||
        !inversePermutation(concatAffineMaps(maps, op.getContext())))
      continue;
    rewriter.modifyOpInPlace(op, [&] {
      input->set(expand.getSrc());
      op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    });
    return success();
  }
  return failure();
}

/// Each fusion copies both bodies, so a long chain would take quadratic time.
static bool hasShortBody(Operation *op) {
  constexpr unsigned kMaxFusedOps = 512;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return !generic || llvm::hasNItemsOrLess(*generic.getBody(), kMaxFusedOps);
}

/// Each tensor that the fused kernel takes costs it an address, its strides,
/// and the length of its rows if that is dynamic.
static bool fitsParameters(linalg::GenericOp producer, Operation *consumer) {
  constexpr int64_t kForSizes = 8;
  SmallPtrSet<Value, 16> operands(llvm::from_range, consumer->getOperands());
  operands.insert_range(producer.getInputs());
  int64_t parameters = kForSizes;
  for (Value operand : operands)
    if (auto tensor = dyn_cast<RankedTensorType>(operand.getType());
        tensor && operand.getDefiningOp() != producer)
      parameters += 1 + tensor.getRank() + !tensor.hasStaticShape();
  return parameters <= FP8GEMM_MAX_PARAMETERS;
}

/// Nothing is computed twice, unless it only repeats or converts fewer values.
static bool shouldFuse(OpOperand *use) {
  auto producer = use->get().getDefiningOp<linalg::GenericOp>();
  return producer && hasShortBody(producer) && hasShortBody(use->getOwner()) &&
         fitsParameters(producer, use->getOwner()) &&
         isMemoryEffectFree(producer) &&
         (producer->hasOneUse() ||
          llvm::hasSingleElement(producer.getBody()->getOperations()));
}

/// A reshape is moved only from between two linalg ops, which can then fuse.
static bool separatesLinalgOps(OpOperand *use) {
  Operation *reshape = isa<linalg::LinalgOp>(use->getOwner())
                           ? use->get().getDefiningOp()
                           : use->getOwner();
  auto producer = reshape->getOperand(0).getDefiningOp<linalg::GenericOp>();
  auto isSimple = [](Type type) {
    return cast<ShapedType>(type).getNumDynamicDims() <= 1;
  };
  return producer && producer->hasOneUse() &&
         producer.getNumReductionLoops() == 0 && reshape->hasOneUse() &&
         isa<linalg::GenericOp>(*reshape->user_begin()) &&
         isSimple(reshape->getOperand(0).getType()) &&
         isSimple(reshape->getResult(0).getType());
}

namespace {
struct SimplifyLinalg : fp8gemm::impl::SimplifyLinalgBase<SimplifyLinalg> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if ((forHost && getLevel0Ops(function).empty()) ||
        !contains<linalg::LinalgOp, tensor::PadOp, tensor::ConcatOp,
                  tensor::GenerateOp, tensor::ReshapeOp>(function))
      return markAllAnalysesPreserved();
    MLIRContext *context = &getContext();
    RewritePatternSet patterns(context);
    patterns.add(sinkScalars)
        .add(skipUnitDimensions)
        .add(expandConcat)
        .add(expandGenerate)
        .add(expandReshape);
    if (!forHost)
      patterns.add(dropAssertion);
    linalg::populateDecomposePadPatterns(patterns);
    linalg::populateLinalgNamedOpsGeneralizationPatterns(patterns);
    linalg::populateElementwiseOpsFusionPatterns(patterns, shouldFuse);
    linalg::populateFoldReshapeOpsByExpansionPatterns(patterns,
                                                      separatesLinalgOps);
    linalg::GenericOp::getCanonicalizationPatterns(patterns, context);
    tensor::ExtractOp::getCanonicalizationPatterns(patterns, context);
    tensor::populateFoldTensorEmptyPatterns(patterns);
    memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
    // What is not yet as simple as it could be is still right.
    std::ignore = applyPatternsGreedily(function, std::move(patterns));
    if (!contains<tensor::ConcatOp>(function))
      return;

    function.walk(splitConcat);
    // A piece can be computed in its place only if its size is known before.
    RewritePatternSet sizes(context);
    memref::populateResolveRankedShapedTypeResultDimsPatterns(sizes);
    std::ignore = applyPatternsGreedily(function, std::move(sizes));
  }
};
} // namespace
