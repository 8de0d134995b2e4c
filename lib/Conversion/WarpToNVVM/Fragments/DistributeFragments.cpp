// From warpgroups to threads. A piece becomes the scalars that one thread holds
// of it. All pieces have the layout of an accumulator, so none is ever inferred
// or converted.

#include "Conversion/NVVMCommon/Memory.h"
#include "Fragments.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DISTRIBUTEFRAGMENTS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Repeats an elementwise op for each register, or copies a constant to each.
struct DistributeElementwise : ConversionPattern {
  DistributeElementwise(const TypeConverter &types, MLIRContext *context)
      : ConversionPattern(types, MatchAnyOpTypeTag(), /*benefit=*/1, context) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const override {
    SmallVector<Type> types;
    if (op->getNumResults() != 1 ||
        failed(typeConverter->convertTypes(op->getResultTypes(), types)))
      return failure();

    Fragment fragment;
    SplatElementsAttr splat;
    if (isa<ub::PoisonOp>(op))
      fragment.assign(types.size(),
                      ub::PoisonOp::create(rewriter, op->getLoc(), types[0]));
    else if (matchPattern(op, m_Constant(&splat)))
      fragment.assign(types.size(), arith::ConstantOp::create(
                                        rewriter, op->getLoc(),
                                        splat.getSplatValue<TypedAttr>()));
    else if (OpTrait::hasElementwiseMappableTraits(op))
      fragment = repeat(op, operands, types, rewriter);
    else
      return failure();
    rewriter.replaceOpWithMultiple(op, {fragment});
    return success();
  }

  /// Registers with the same operands share a result. So the product of a row's
  /// and a block's scale costs two multiplications, not one for each element.
  static Fragment repeat(Operation *op, ArrayRef<ValueRange> operands,
                         ArrayRef<Type> types, OpBuilder &builder) {
    DenseMap<SmallVector<Value>, Value> results;
    Fragment fragment;
    for (auto [index, type] : llvm::enumerate(types)) {
      SmallVector<Value> scalars;
      for (ValueRange operand : operands)
        scalars.push_back(operand.size() == 1 ? operand[0] : operand[index]);
      Value &result = results[scalars];
      if (!result)
        result = builder
                     .create(op->getLoc(), op->getName().getIdentifier(),
                             scalars, type, op->getAttrs())
                     ->getResult(0);
      fragment.push_back(result);
    }
    return fragment;
  }
};
} // namespace

static bool makesOrStoresFp8(Operation *op) {
  SplatElementsAttr splat;
  if (auto round = dyn_cast<arith::TruncFOp>(op))
    return getElementTypeOrSelf(round.getIn()).isF32() &&
           !round.getRoundingmode();
  return isa<StoreOp, WriteOp>(op) || matchPattern(op, m_Constant(&splat));
}

static LogicalResult checkDistributable(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  auto role = op->getParentOfType<RoleOp>();
  for (Type type : types) {
    if (auto pending = dyn_cast<PendingType>(type))
      type = pending.getResult();
    auto vector = dyn_cast<VectorType>(type);
    // The vectors of LLVM's ops are a thread's own.
    if (!vector || isa_and_nonnull<LLVM::LLVMDialect>(op->getDialect()))
      continue;
    if (!isPiece(vector) || !role || !role.isConsumer())
      return op->emitOpError()
             << "cannot be given to threads: a vector must be a consumer's, "
                "and a piece of the output of "
             << chip::kMmaRows << " rows, but this is " << vector;
    if (vector.getElementType().isFloat(8) && !makesOrStoresFp8(op))
      return op->emitOpError("cannot work on a tile of FP8, which can only be "
                             "rounded from f32, and stored");
  }
  if (auto max = dyn_cast<BlockMaxOp>(op);
      max && max.getType().getDimSize(1) % kOutputScaleWidth != 0)
    return op->emitOpError("cannot be given to threads: its blocks must lie "
                           "along the rows of a piece");
  if (isa<SlotAccessOpInterface>(op) && !hasPlacedBuffers(op) &&
      cast<SlotAccessOpInterface>(op).getRoleKind() == RoleKind::Consumer)
    return emitError(op->getLoc(), kUnplacedBuffers);
  return success();
}

namespace {
struct DistributeFragments
    : fp8gemm::impl::DistributeFragmentsBase<DistributeFragments> {
  LogicalResult runStep() override {
    WalkResult check = getOperation().walk([](Operation *op) -> WalkResult {
      return op->getParentOfType<LaunchOp>() ? checkDistributable(op)
                                             : success();
    });
    if (check.wasInterrupted())
      return failure();

    TypeConverter types;
    types.addConversion([](Type type) { return type; });
    types.addConversion(
        [](VectorType type,
           SmallVectorImpl<Type> &results) -> std::optional<LogicalResult> {
          if (!isPiece(type))
            return std::nullopt;
          int64_t count = countRegisters(type);
          if (type.getElementType().isFloat(8))
            results.append(count / 2, IntegerType::get(type.getContext(), 16));
          else
            results.append(count, type.getElementType());
          return success();
        });
    types.addConversion(
        [](PendingType type) { return getAccumulatorType(type.getResult()); });

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal(
        [&](Operation *op) { return types.isLegal(op); });
    RewritePatternSet patterns(&getContext());
    scf::populateSCFStructuralTypeConversions(types, patterns);
    patterns.add<DistributeElementwise>(types, &getContext());
    populateMmaPatterns(types, patterns);
    populateSharedAccessPatterns(types, patterns);
    populateGlobalAccessPatterns(types, patterns);
    populateQuantizationPatterns(types, patterns);
    populateMaximaPatterns(types, patterns);
    populateClusterPatterns(types, patterns);
    return applyFullConversion(getOperation(), target, std::move(patterns));
  }
};
} // namespace
