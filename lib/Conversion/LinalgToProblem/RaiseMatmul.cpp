// Recognises a sum of products of FP8 elements and their blocks' scales.

#include "Factors.h"
#include "Matrix.h"
#include "Raise.h"
#include "Trial.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Utils/Alignment.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The loops of a matmul.
enum Loop : uint8_t { M, N, K };

/// A matrix, and the factor that it was matched from.
struct Operand {
  Matrix matrix;
  Element factor;
};

struct Side {
  Operand data;
  /// Null for a scale of 1.
  Operand scales;
  ScalingAttr scaling;
};

class MatmulRaiser {
public:
  MatmulRaiser(linalg::LinalgOp op, bool ignoreRounding, std::string &reason)
      : op(op), ignoreRounding(ignoreRounding), reason(reason),
        builder(op.getLoc(), op) {}

  /// `term` is what the body multiplies and adds to the sum.
  LogicalResult match(ValueRange term);
  LogicalResult rewrite();

private:
  bool merge(ArrayRef<unsigned> parts, ArrayRef<int64_t> sizes,
             Iteration &iteration);
  FailureOr<Iteration> getIteration();
  bool matchData(Loop rows, Side &side);
  void matchScales(Loop rows, Side &side);
  Value materializeScales(const Side &side);
  Value applyRest(Value totals, Value old, Value destination);

  LogicalResult fail(const Twine &why) {
    reason = why.str();
    return failure();
  }
  AffineExpr getIndex(Loop loop, int64_t block = 1) const {
    if (ShapedType::isDynamic(block))
      return getAffineConstantExpr(0, op->getContext());
    return getAffineDimExpr(loop, op->getContext()).floorDiv(block);
  }

  linalg::LinalgOp op;
  bool ignoreRounding;
  std::string &reason;
  ImplicitLocOpBuilder builder;
  Loops loops;
  /// The factors that are not yet part of a side.
  SmallVector<Element, 4> rest;
  Side a, b;
};
} // namespace

/// Makes the op's `parts`, outermost first, the digits of the next of M, N and
/// K.
bool MatmulRaiser::merge(ArrayRef<unsigned> parts, ArrayRef<int64_t> sizes,
                         Iteration &iteration) {
  auto shape =
      llvm::map_to_vector(parts, [&](unsigned part) { return sizes[part]; });
  auto digits =
      delinearize(getIndex(static_cast<Loop>(loops.sizes.size())), shape);
  if (!digits)
    return false;
  for (auto [part, digit] : llvm::zip_equal(parts, *digits))
    iteration.indices[part] = digit;
  loops.sizes.push_back(getMergedSize(shape));
  return true;
}

/// Whether an operand's index combines one of `kept` with another loop.
static bool slides(linalg::LinalgOp op, ArrayRef<unsigned> kept) {
  for (AffineMap map : op.getIndexingMapsArray()) {
    for (AffineExpr index : map.getResults()) {
      auto isUsed = [&](unsigned loop) { return index.isFunctionOfDim(loop); };
      if (llvm::any_of(kept, isUsed) &&
          llvm::count_if(llvm::seq(op.getNumLoops()), isUsed) > 1)
        return true;
    }
  }
  return false;
}

/// The op's loops in terms of M, N and K. All but the result's last dimension
/// make up M, and all reductions make up K.
FailureOr<Iteration> MatmulRaiser::getIteration() {
  OpOperand *start = op.getDpsInitOperand(0);
  AffineMap output = op.getMatchingIndexingMap(start);
  SmallVector<unsigned> reductions, kept;
  op.getReductionDims(reductions);
  if (output.getNumResults() < 2 || !output.isProjectedPermutation() ||
      op.getNumParallelLoops() != output.getNumResults() ||
      llvm::any_of(reductions,
                   [&](unsigned loop) { return output.isFunctionOfDim(loop); }))
    return fail("its result is not one matrix");
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  for (auto [axis, size] : llvm::enumerate(op.getShape(start)))
    sizes[kept.emplace_back(output.getDimPosition(axis))] = size;

  Iteration iteration{op, SmallVector<AffineExpr, 4>(op.getNumLoops())};
  if (!merge(ArrayRef(kept).drop_back(), sizes, iteration) ||
      !merge(kept.back(), sizes, iteration))
    return fail("M has more than two dimensions, and an inner one is dynamic");
  if (ShapedType::isDynamicShape(loops.sizes) && slides(op, kept))
    return fail("as in a convolution, an operand may be longer than the "
                "dynamic result");
  if (!merge(reductions, sizes, iteration) || loops.sizes[K] <= 0 ||
      loops.sizes[K] > kMaxSize)
    return fail("K is dynamic or out of range, so rows may not start on "
                "16-byte boundaries");
  if (loops.sizes[K] % chip::kTmaAlignment != 0)
    return fail("K is " + Twine(loops.sizes[K]) +
                ", so rows do not start on 16-byte boundaries");
  return iteration;
}

/// `matchMatrix`, unless the factor is only one of several in its tensor.
static std::optional<Matrix> matchWhole(const Element &factor,
                                        const Loops &loops, AffineExpr row,
                                        AffineExpr column) {
  if (llvm::any_of(llvm::seq(factor.indices.size()),
                   [&](size_t axis) { return factor.picksOneOf(axis); }))
    return std::nullopt;
  return matchMatrix(factor, loops, row, column);
}

bool MatmulRaiser::matchData(Loop rows, Side &side) {
  for (const Element &factor : rest) {
    std::optional<Matrix> data =
        matchWhole(factor, loops, getIndex(rows), getIndex(K));
    if (data && isFp8(factor)) {
      side.data = {*data, factor};
      rest.erase(&factor);
      return true;
    }
  }
  return false;
}

/// Prefers scales that vary along K, since only the kernel can apply those.
void MatmulRaiser::matchScales(Loop rows, Side &side) {
  for (auto [height, width] : kScaleBlocks) {
    side.scaling = ScalingAttr::get(op.getContext(), height, width);
    for (const Element &factor : rest) {
      std::optional<Matrix> scales =
          matchWhole(factor, loops, getIndex(rows, height), getIndex(K, width));
      if (scales && !isFp8(factor)) {
        side.scales = {*scales, factor};
        rest.erase(&factor);
        return;
      }
    }
  }
}

LogicalResult MatmulRaiser::match(ValueRange term) {
  FailureOr<Iteration> iteration = getIteration();
  if (failed(iteration))
    return failure();
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (!isOutputType(type))
    return fail("it does not work in bf16, f16 or f32");
  FailureOr<Product> product = factorize(*iteration, term);
  if (failed(product))
    return fail("its terms are not just products");
  rest = product->factors;
  if (llvm::any_of(rest, [](const Element &factor) {
        return getElementTypeOrSelf(factor.value).getIntOrFloatBitWidth() > 32;
      }))
    return fail("it has a factor that is wider than f32");
  if (!matchData(M, a) || !matchData(N, b))
    return fail("its operands are not FP8 matrices times scales");
  for (const Matrix &data : {a.data.matrix, b.data.matrix})
    if (!data.transposed && mayBeUnalignedSlice(data.tensor))
      return fail("an operand is a slice whose rows may not start on 16-byte "
                  "boundaries");
  matchScales(M, a);
  matchScales(N, b);
  for (Element &factor : rest)
    for (auto [index, size] :
         llvm::zip_equal(factor.indices, factor.getShape())) {
      index = loops.simplify(index);
      if (index.isFunctionOfDim(K))
        return fail("a factor varies along K, but is not the one scale of "
                    "an operand's 1x128 or 128x128 blocks");
      if (hasRowSymbol(index))
        return fail("a factor besides A's scales varies along a dynamic [B,S]");
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (loop &&
          failed(verifyCompatibleDims({size, loops.sizes[loop.getPosition()]})))
        return fail("it reads only a part of a factor");
    }
  if ((product->rounds || !type.isF32()) && !ignoreRounding)
    return fail("it rounds its operands or its sum to 16 bits, which the "
                "kernel would not; ignore-rounding allows that");
  return success();
}

Value MatmulRaiser::materializeScales(const Side &side) {
  Type f32 = builder.getF32Type();
  if (side.scales.matrix.tensor)
    return materialize(builder, side.scales.matrix, f32);
  return arith::ConstantOp::create(
      builder,
      DenseElementsAttr::get(RankedTensorType::get({1, 1}, f32), 1.0F));
}

/// Multiplies by the remaining factors, and adds `old` unless it is null.
Value MatmulRaiser::applyRest(Value totals, Value old, Value destination) {
  SmallVector<Value> inputs{totals};
  AffineMap identity = builder.getMultiDimIdentityMap(2);
  SmallVector<AffineMap> maps{identity};
  for (const Element &factor : rest) {
    // A constant may be in the body of an op that is about to go.
    auto constant = factor.value.getDefiningOp<arith::ConstantOp>();
    inputs.push_back(constant && factor.indices.empty()
                         ? builder.clone(*constant)->getResult(0)
                         : factor.value);
    maps.push_back(AffineMap::get(2, 0, factor.indices, op.getContext()));
  }
  if (old)
    inputs.push_back(old);
  maps.resize(inputs.size() + 1, identity);

  auto body = [&](OpBuilder &inner, Location loc, ValueRange values) {
    auto convert = [&](Value value, Type type) {
      return convertScalarToDtype(inner, loc, value, type, false);
    };
    Value value = values.front();
    Type f32 = value.getType();
    for (Value factor : values.slice(1, rest.size()))
      value = arith::MulFOp::create(inner, loc, value, convert(factor, f32));
    if (old)
      value = arith::AddFOp::create(inner, loc, value,
                                    convert(values.drop_back().back(), f32));
    linalg::YieldOp::create(inner, loc,
                            convert(value, values.back().getType()));
  };
  return linalg::GenericOp::create(
             builder, destination.getType(), inputs, destination, maps,
             SmallVector<utils::IteratorType>(2, utils::IteratorType::parallel),
             body)
      .getResult(0);
}

static bool isZeros(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return matchPattern(fill ? fill.value() : tensor, m_AnyZeroFloat());
}

LogicalResult MatmulRaiser::rewrite() {
  Value start = op.getDpsInits().front();
  int64_t split = cast<RankedTensorType>(start.getType()).getRank() - 1;
  bool accumulates = !isZeros(start);
  // A bias that was broadcast into the sum's start suits an epilogue better.
  Operation *filler = start.getDefiningOp();
  bool isFilled = isPointwise(filler);
  bool needsTail = !rest.empty() || (accumulates ? isFilled : !isFilled);
  bool replacesFiller = isFilled && (!accumulates || start.hasOneUse());
  Value old = materialize(builder, {start, split}), target = old;
  if (replacesFiller)
    target = materialize(
        builder, {cast<linalg::LinalgOp>(filler).getDpsInits().front(), split});
  SmallVector<OpFoldResult> ranges =
      tensor::getMixedSizes(builder, builder.getLoc(), target);
  Value destination = target;
  if (needsTail)
    destination =
        tensor::EmptyOp::create(builder, ranges, builder.getF32Type());

  ranges.push_back(builder.getIndexAttr(loops.sizes[K]));
  for (Operand *operand : {&a.data, &a.scales, &b.data, &b.scales})
    operand->matrix.tensor = takeWhatIsRead(builder, operand->factor, ranges);
  for (Element &factor : rest)
    factor.value = takeWhatIsRead(builder, factor, ranges);
  Value aData = materialize(builder, a.data.matrix);
  Value bData = materialize(builder, b.data.matrix);
  SmallVector<Value> operands{aData, materializeScales(a), bData,
                              materializeScales(b), destination};
  MatmulOp::Properties properties;
  properties.operandSegmentSizes = {1, 1, 1, 1, 0, 1, 0};
  properties.setAScaling(a.scaling);
  properties.setBScaling(b.scaling);
  auto matmul =
      MatmulOp::create(builder, destination.getType(), operands, properties);
  matmul.setAccumulate(accumulates && !needsTail);
  matmul.setUnalignedOutput(ShapedType::isDynamic(loops.sizes[N]));

  std::optional<std::string> error = getVerifierError(matmul);
  auto spansK = [&](Value data) {
    return cast<ShapedType>(data.getType()).getDimSize(1) == loops.sizes[K];
  };
  if (!error &&
      !(spansK(aData) && (spansK(bData) || !b.data.factor.isLookedUp)))
    error = "it sums over only a part of its operands";
  if (error) {
    matmul.erase();
    return fail(*error);
  }
  Value result = matmul.getResult(0);
  if (needsTail)
    result = applyRest(result, accumulates ? old : Value(), target);
  op->replaceAllUsesWith(ValueRange(unmerge(builder, result, {start, split})));
  return success();
}

/// The factors of what a reduction's body adds to its sum, or none.
static SmallVector<Value> getTerm(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      op.getNumReductionLoops() == 0 || !isMemoryEffectFree(op))
    return {};
  Value sum = op.getRegionOutputArgs().front();
  Operation *step =
      op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  if (!sum.hasOneUse() || *sum.user_begin() != step)
    return {};
  if (isa<math::FmaOp>(step) && step->getOperand(2) == sum)
    return step->getOperands().drop_back();
  if (isa<arith::AddFOp>(step))
    return {step->getOperand(step->getOperand(0) == sum ? 1 : 0)};
  return {};
}

LogicalResult mlir::fp8gemm::raiseMatmul(linalg::LinalgOp op,
                                         bool ignoreRounding,
                                         std::string &reason) {
  SmallVector<Value> term = getTerm(op);
  if (term.empty() || op.getNumDpsInputs() < 2)
    return failure();
  MatmulRaiser raiser(op, ignoreRounding, reason);
  return success(succeeded(raiser.match(term)) && succeeded(raiser.rewrite()));
}
