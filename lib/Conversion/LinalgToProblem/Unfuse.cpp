// Gives tensors again to the FP8 data and the scales that elementwise fusion
// has hidden in bodies, since `fp8gemm.quantize` can replace only tensors.

#include "Factors.h"
#include "Normalize.h"

#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// A scalar of a body, and what it is computed from.
struct Part {
  Operation *last;
  SetVector<Operation *> steps;
  SmallVector<OpOperand *> inputs;
  /// The loops that it varies along, in the order of its largest input.
  SetVector<AffineExpr> loops;
};
} // namespace

static std::optional<Part> getPart(linalg::GenericOp op, Operation *last) {
  Part part{last, {}, {}, {}};
  BackwardSliceOptions options(
      [&](Operation *step) { return step->getParentOp() == op; });
  options.inclusive = options.omitBlockArguments = true;
  if (failed(getBackwardSlice(last, &part.steps, options)) ||
      llvm::any_of(part.steps, [](Operation *step) {
        return isa<linalg::IndexOp>(step) || step->getNumRegions() > 0;
      }))
    return std::nullopt;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    if (llvm::none_of(
            op.getMatchingBlockArgument(&operand).getUsers(),
            [&](Operation *user) { return part.steps.contains(user); }))
      continue;
    if (op.isDpsInit(&operand))
      return std::nullopt;
    part.inputs.push_back(&operand);
    maps.push_back(op.getMatchingIndexingMap(&operand));
  }
  if (maps.empty())
    return std::nullopt;
  std::iter_swap(maps.begin(),
                 llvm::max_element(maps, [](AffineMap left, AffineMap right) {
                   return left.getNumResults() < right.getNumResults();
                 }));
  for (AffineMap map : maps)
    map.walkExprs([&](AffineExpr index) {
      if (isa<AffineDimExpr>(index))
        part.loops.insert(index);
    });
  return part;
}

static void split(linalg::GenericOp op, const Part &part,
                  PatternRewriter &rewriter) {
  auto layout = AffineMap::get(op.getNumLoops(), 0, part.loops.getArrayRef(),
                               op.getContext());
  SmallVector<Value> inputs, arguments;
  SmallVector<AffineMap> maps;
  for (OpOperand *input : part.inputs) {
    inputs.push_back(input->get());
    arguments.push_back(op.getMatchingBlockArgument(input));
    maps.push_back(op.getMatchingIndexingMap(input).compose(
        inverseAndBroadcastProjectedPermutation(layout)));
  }
  maps.push_back(rewriter.getMultiDimIdentityMap(part.loops.size()));

  Location loc = part.last->getLoc();
  SmallVector<Range, 4> ranges =
      cast<linalg::LinalgOp>(*op).createLoopRanges(rewriter, loc);
  auto sizes = llvm::map_to_vector(part.loops, [&](AffineExpr loop) {
    return ranges[cast<AffineDimExpr>(loop).getPosition()].size;
  });
  Value scalar = part.last->getResult(0);
  Value empty = tensor::EmptyOp::create(rewriter, loc, sizes, scalar.getType());
  auto body = [&](OpBuilder &builder, Location, ValueRange values) {
    IRMapping mapping;
    mapping.map(arguments, values.drop_back());
    for (Operation *step : part.steps)
      builder.clone(*step, mapping);
    linalg::YieldOp::create(builder, loc, mapping.lookup(scalar));
  };
  auto tensor = linalg::GenericOp::create(
      rewriter, loc, empty.getType(), inputs, empty, maps,
      SmallVector<utils::IteratorType>(sizes.size(),
                                       utils::IteratorType::parallel),
      body);
  rewriter.replaceOp(part.last,
                     addInput(rewriter, op, tensor.getResult(0), layout));
}

/// Whether it is the result of a reduction other than a sum.
static bool mayBeMaximum(OpOperand *input) {
  Operation *op = input->get().getDefiningOp();
  while (isView(op))
    op = op->getOperand(0).getDefiningOp();
  auto reduction = dyn_cast_if_present<linalg::LinalgOp>(op);
  return reduction && reduction.getNumReductionLoops() > 0 &&
         getSummand(op).empty();
}

static LogicalResult unfuse(linalg::GenericOp op, PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return rewriter.notifyMatchFailure(op, "has effects");
  bool readsMaximum = llvm::any_of(op.getDpsInputOperands(), mayBeMaximum);
  for (Operation &step : llvm::reverse(op.getBody()->without_terminator())) {
    if (step.getNumResults() != 1 || step.use_empty())
      continue;
    Type type = step.getResult(0).getType();
    bool isData = isa<arith::TruncFOp>(step) && isFp8(type) &&
                  llvm::any_of(step.getUsers(), llvm::IsaPred<arith::ExtFOp>);
    bool mayBeScale =
        readsMaximum && isa<FloatType>(type) && !isa<arith::ExtFOp>(step);
    std::optional<Part> part =
        isData || mayBeScale ? getPart(op, &step) : std::nullopt;
    if (part && (isData || (part->loops.size() < op.getNumLoops() &&
                            llvm::all_of(part->inputs, mayBeMaximum)))) {
      split(op, *part, rewriter);
      return success();
    }
  }
  return rewriter.notifyMatchFailure(op, "hides no FP8 data and no scale");
}

Value mlir::fp8gemm::addInput(RewriterBase &rewriter, linalg::GenericOp op,
                              Value tensor, AffineMap map) {
  unsigned position = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + position, map);
  rewriter.modifyOpInPlace(op, [&] {
    op.getInputsMutable().append(tensor);
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    op.getBody()->insertArgument(position, getElementTypeOrSelf(tensor),
                                 tensor.getLoc());
  });
  return op.getBody()->getArgument(position);
}

void mlir::fp8gemm::populateUnfusingPatterns(RewritePatternSet &patterns) {
  patterns.add(unfuse);
}
