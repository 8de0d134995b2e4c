// Recognises a sum of products of FP8 elements and their blocks' scales.

#include "Contraction.h"
#include "Formula.h"
#include "RaggedGroups.h"
#include "Raise.h"
#include "Trial.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Utils/Alignment.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using Kind = Contraction::Kind;

namespace {
/// A product of factors. It is read where it is stored if `matrix` is set, and
/// otherwise computed into a table.
struct Operand {
  SmallVector<Factor, 1> factors;
  std::optional<Matrix> matrix;
};

struct Side {
  Loop rows, other;
  /// It has a matrix for each group.
  bool isStacked;
  Operand data = {}, scales = {};
  /// The height and width of a scale's block.
  std::pair<int64_t, int64_t> block = {};
};

/// Slices and sizes are built on trial, and are dead if the match fails.
class MatmulRaiser {
public:
  MatmulRaiser(const Contraction &contraction, std::string &reason);

  /// Finds A and B. With `mayCopy`, they may be stored in any order.
  bool matchData(bool mayCopy);
  LogicalResult matchScales(bool ignoreRounding);
  LogicalResult rewrite();

private:
  std::optional<Matrix> matchStored(const Factor &factor, const Side &side,
                                    int64_t height, int64_t width);
  bool matchData(Side &side, bool mayCopy);
  void matchStoredScales(Side &side);
  bool suitsEpilogue(const Factor &factor) const;
  void splitScales();
  LogicalResult chooseBlock(Side &side);
  Value materialize(const Side &side, const Operand &operand, int64_t height,
                    int64_t width, Type type);
  Operation *createMatmul(Value destination, bool accumulates);
  Value applyRest(Value totals, Value old, Value destination);

  LogicalResult fail(const Twine &why) {
    reason = why.str();
    return failure();
  }
  AffineExpr getIndex(Loop loop) const {
    return getAffineDimExpr(loop, op->getContext());
  }
  Formula getFormula(ArrayRef<Factor> factors) const {
    return {factors, Float32Type::get(op->getContext()), loops};
  }

  const Contraction &contraction;
  linalg::LinalgOp op;
  const fp8gemm::Loops &loops;
  std::string &reason;
  ImplicitLocOpBuilder builder;
  /// The sizes of the loops.
  SmallVector<OpFoldResult> ranges;
  /// The factors that are not yet part of a side.
  SmallVector<Factor, 4> rest;
  bool rounds;
  Side a, b;
  Value groupSizes;
};
} // namespace

MatmulRaiser::MatmulRaiser(const Contraction &contraction, std::string &reason)
    : contraction(contraction), op(contraction.iteration.op),
      loops(contraction.loops), reason(reason), builder(op.getLoc(), op),
      rest(contraction.product.factors), rounds(contraction.product.rounds),
      a{M, N, contraction.kind == Kind::Batched},
      b{N, M, contraction.kind != Kind::Dense} {
  for (auto [loop, size] : llvm::enumerate(loops.sizes)) {
    if (ShapedType::isStatic(size)) {
      ranges.push_back(builder.getIndexAttr(size));
      continue;
    }
    int64_t axis = loop == G ? 0 : static_cast<int64_t>(loop) + a.isStacked;
    ranges.push_back(tensor::getMixedSize(
        builder, op.getLoc(), fp8gemm::materialize(builder, contraction.start),
        axis));
  }
}

std::optional<Matrix> MatmulRaiser::matchStored(const Factor &factor,
                                                const Side &side,
                                                int64_t height, int64_t width) {
  if (factor.body || factor.divides)
    return std::nullopt;
  SmallVector<AffineExpr> indices{getBlock(getIndex(side.rows), height),
                                  getBlock(getIndex(K), width)};
  if (side.isStacked)
    indices.insert(indices.begin(), getIndex(G));
  return matchMatrix(cropToLoops(builder, factor, loops, ranges), loops,
                     indices,
                     ShapedType::isStatic(width)
                         ? llvm::divideCeilSigned(loops.sizes[K], width)
                         : 1);
}

bool MatmulRaiser::matchData(Side &side, bool mayCopy) {
  for (const Factor &factor : rest) {
    if (!factor.isFp8() || factor.divides)
      continue;
    std::optional<Matrix> matrix = matchStored(factor, side, 1, 1);
    if (!matrix) {
      if (!mayCopy)
        continue;
      Formula formula = getFormula(factor);
      // Copying B for each of a batch would cost more than the matmul.
      if (!formula.canTabulate() || formula.dependsOn(side.other) ||
          !formula.dependsOn(K) ||
          (loops.sizes[side.rows] != 1 && !formula.dependsOn(side.rows)) ||
          (formula.dependsOn(G) ? !side.isStacked
                                : side.isStacked && side.rows == N))
        continue;
    }
    side.data = {{factor}, matrix};
    rest.erase(&factor);
    return true;
  }
  return false;
}

bool MatmulRaiser::matchData(bool mayCopy) {
  if (contraction.kind == Kind::Ragged) {
    ArrayRef<Factor> masks = contraction.product.masks;
    if (masks.size() == 1)
      groupSizes = matchGroupSizes(masks.front(), loops, getIndex(M),
                                   cast<AffineDimExpr>(getIndex(G)));
    if (!groupSizes)
      return false;
  }
  return matchData(a, mayCopy) && matchData(b, mayCopy);
}

/// Each costs more promotions than those before it, or as many.
constexpr std::pair<int64_t, int64_t> kNarrowBlocks[] = {
    {128, 64}, {64, 64}, {32, 64}, {1, 64},
    {128, 32}, {64, 32}, {32, 32}, {1, 32}};

/// Prefers scales that vary along K, since only the kernel can apply those.
void MatmulRaiser::matchStoredScales(Side &side) {
  SmallVector<std::pair<int64_t, int64_t>> blocks(std::begin(kScaleBlocks),
                                                  std::end(kScaleBlocks));
  blocks.insert(llvm::find_if(blocks,
                              [](auto block) {
                                return ShapedType::isDynamic(block.second);
                              }),
                std::begin(kNarrowBlocks), std::end(kNarrowBlocks));
  for (auto [height, width] : blocks) {
    side.block = {height, width};
    for (const Factor &factor : rest) {
      if (std::optional<Matrix> matrix =
              matchStored(factor, side, height, width)) {
        side.scales = {{factor}, matrix};
        rest.erase(&factor);
        return;
      }
    }
  }
}

bool MatmulRaiser::suitsEpilogue(const Factor &factor) const {
  return !factor.body && llvm::none_of(factor.indices, [&](AffineExpr index) {
    index = loops.simplify(index);
    return index.isFunctionOfDim(K) || hasRowSymbol(index) ||
           (contraction.kind == Kind::Ragged && index.isFunctionOfDim(G));
  });
}

/// Takes apart a product of both sides' scales, and a divisor, which may be the
/// reciprocal of a scale that is stored.
void MatmulRaiser::splitScales() {
  for (const Factor &factor : std::exchange(rest, {})) {
    Product parts;
    parts.factors.push_back(factor);
    if (!factor.body && (factor.divides || !suitsEpilogue(factor))) {
      Formula formula = getFormula(factor);
      if (factor.divides || (formula.dependsOn(M) && formula.dependsOn(N))) {
        parts = factorize(factor, Splitting::Scales);
        for (Factor &part : parts.factors)
          part.divides ^= factor.divides;
        rounds |= parts.rounds || (factor.divides && !suitsEpilogue(factor));
      }
    }
    rest.append(parts.factors);
  }
}

/// The largest block within which the side's scales are constant.
LogicalResult MatmulRaiser::chooseBlock(Side &side) {
  Formula formula = getFormula(side.scales.factors);
  std::string last = side.scales.factors.back().describe();
  if (!formula.canTabulate())
    return fail("a scale varies with B alone of a dynamic [B,S], or is "
                "computed by more than scalar ops: the search stopped at " +
                last);
  auto blocks = llvm::to_vector(llvm::reverse(kScaleBlocks));
  llvm::append_range(blocks, kNarrowBlocks);
  for (auto [height, width] : blocks) {
    side.block = {height, width};
    if (formula.isConstantWithin(side.rows, height) &&
        formula.isConstantWithin(K, width))
      return success();
  }
  int64_t width = side.block.second;
  while (!formula.isConstantWithin(K, width) && width > 1)
    width /= 2;
  if (width == 1)
    return fail("a factor varies along K within the kernels' scale blocks: the "
                "search stopped at " +
                last);
  return fail(llvm::formatv(
      "a factor varies along K in blocks of {0}, but the kernels' scale blocks "
      "are at least {1} wide: the search stopped at {2}",
      width, side.block.second, last));
}

LogicalResult MatmulRaiser::matchScales(bool ignoreRounding) {
  for (const Side *side : {&a, &b}) {
    const std::optional<Matrix> &data = side->data.matrix;
    if (data && !data->isTransposed() && mayBeUnalignedSlice(data->tensor))
      return fail("an operand is a slice whose rows may not start on 16-byte "
                  "boundaries");
  }
  splitScales();
  if (llvm::any_of(rest, [](const Factor &factor) {
        return getElementTypeOrSelf(factor.value).getIntOrFloatBitWidth() > 32;
      }))
    return fail("it has a factor that is wider than f32");
  matchStoredScales(a);
  matchStoredScales(b);

  // What the epilogue cannot apply joins the scales of a side.
  for (const Factor &factor : std::exchange(rest, {})) {
    if (suitsEpilogue(factor)) {
      rest.push_back(factor);
      continue;
    }
    Formula formula = getFormula(factor);
    bool fitsB = !formula.dependsOn(M);
    if (!fitsB &&
        (formula.dependsOn(N) || (!a.isStacked && formula.dependsOn(G))))
      return fail("a factor varies along both operands' rows, so it is the "
                  "scale of neither: the search stopped at " +
                  factor.describe());
    Operand &scales = (fitsB ? b : a).scales;
    scales.factors.push_back(factor);
    scales.matrix.reset();
    rounds |= factor.divides;
  }
  for (Side *side : {&a, &b})
    if (!side->scales.matrix && !side->scales.factors.empty() &&
        failed(chooseBlock(*side)))
      return failure();
  if ((rounds || !getElementTypeOrSelf(op->getResult(0)).isF32()) &&
      !ignoreRounding)
    return fail("it rounds its operands or its sum to 16 bits, or divides by a "
                "scale, which the kernel would not; ignore-rounding allows "
                "that");
  return success();
}

Value MatmulRaiser::materialize(const Side &side, const Operand &operand,
                                int64_t height, int64_t width, Type type) {
  if (operand.matrix)
    return fp8gemm::materialize(builder, *operand.matrix, type);
  SmallVector<Formula::Axis> axes{{side.rows, height}, {K, width}};
  SmallVector<OpFoldResult> sizes(2, builder.getIndexAttr(1));
  if (side.isStacked) {
    axes.insert(axes.begin(), {G, 1});
    sizes.insert(sizes.begin(), ranges[G]);
  }
  if (!operand.factors.empty())
    return Formula(operand.factors, type, loops)
        .tabulate(builder, axes, ranges);

  auto ones = RankedTensorType::get(decomposeMixedValues(sizes).first, type);
  if (ones.hasStaticShape())
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(ones, 1.0F));
  Value one = arith::ConstantOp::create(builder, builder.getF32FloatAttr(1));
  Value empty = tensor::EmptyOp::create(builder, sizes, type);
  return linalg::FillOp::create(builder, one, empty).getResult(0);
}

Operation *MatmulRaiser::createMatmul(Value destination, bool accumulates) {
  SmallVector<Value> operands;
  for (const Side *side : {&a, &b}) {
    Type fp8 = getElementTypeOrSelf(side->data.factors.front().value);
    operands.push_back(materialize(*side, side->data, 1, 1, fp8));
    // Narrow blocks have too many exponents to widen on each call.
    Type type = builder.getF32Type();
    if (const std::optional<Matrix> &stored = side->scales.matrix;
        stored && llvm::is_contained(kNarrowBlocks, side->block) &&
        isa<Float8E8M0FNUType>(getElementTypeOrSelf(stored->tensor)))
      type = getElementTypeOrSelf(stored->tensor);
    operands.push_back(materialize(*side, side->scales, side->block.first,
                                   side->block.second, type));
  }
  auto create = [&](auto tag, auto properties) -> Operation * {
    auto getScaling = [&](const Side &side) {
      return ScalingAttr::get(op.getContext(), side.block.first,
                              side.block.second);
    };
    // Every operand is there, but for inputs and D's scales, around D.
    auto &counts = properties.operandSegmentSizes;
    counts.fill(1);
    counts[counts.size() - 3] = counts.back() = 0;
    properties.setAScaling(getScaling(a));
    properties.setBScaling(getScaling(b));
    operands.push_back(destination);
    auto matmul = decltype(tag)::create(builder, destination.getType(),
                                        operands, properties);
    matmul.setAccumulate(accumulates);
    matmul.setUnalignedOutput(ShapedType::isDynamic(loops.sizes[N]));
    return matmul;
  };
  if (contraction.kind == Kind::Dense)
    return create(MatmulOp(), MatmulOp::Properties());
  if (contraction.kind == Kind::Batched)
    return create(BatchMatmulOp(), BatchMatmulOp::Properties());
  operands.push_back(buildGroupEnds(builder, groupSizes));
  GroupedMatmulOp::Properties properties;
  properties.setGrouping(
      GroupingAttr::get(op.getContext(), GroupingKind::Offsets, 1));
  if (!accumulates)
    properties.setZeroPadding(builder.getUnitAttr());
  return create(GroupedMatmulOp(), properties);
}

/// Applies the remaining factors, and adds `old` unless it is null.
Value MatmulRaiser::applyRest(Value totals, Value old, Value destination) {
  unsigned rank = a.isStacked ? 3 : 2;
  AffineMap identity = builder.getMultiDimIdentityMap(rank);
  AffineExpr zero = builder.getAffineConstantExpr(0);
  SmallVector<AffineExpr> renamed{identity.getResult(rank - 2),
                                  identity.getResult(rank - 1), zero,
                                  a.isStacked ? identity.getResult(0) : zero};
  SmallVector<Value> inputs{totals};
  SmallVector<AffineMap> maps{identity};
  for (const Factor &factor : rest) {
    Element read = cropToLoops(builder, factor, loops, ranges);
    // A constant may be in the body of an op that is about to go.
    auto constant = read.value.getDefiningOp<arith::ConstantOp>();
    inputs.push_back(constant && read.indices.empty()
                         ? builder.clone(*constant)->getResult(0)
                         : read.value);
    for (AffineExpr &index : read.indices)
      index = loops.simplify(index).replaceDims(renamed);
    maps.push_back(AffineMap::get(rank, 0, read.indices, op.getContext()));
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
    for (auto [factor, given] : llvm::zip(rest, values.drop_front())) {
      if (factor.divides)
        value = arith::DivFOp::create(inner, loc, value, convert(given, f32));
      else
        value = arith::MulFOp::create(inner, loc, value, convert(given, f32));
    }
    if (old)
      value = arith::AddFOp::create(inner, loc, value,
                                    convert(values.drop_back().back(), f32));
    linalg::YieldOp::create(inner, loc,
                            convert(value, values.back().getType()));
  };
  return linalg::GenericOp::create(builder, destination.getType(), inputs,
                                   destination, maps,
                                   SmallVector<utils::IteratorType>(
                                       rank, utils::IteratorType::parallel),
                                   body)
      .getResult(0);
}

LogicalResult MatmulRaiser::rewrite() {
  Value start = contraction.start.tensor;
  bool accumulates = !isZeros(start);
  // A bias that was broadcast into the sum's start suits an epilogue better.
  Operation *filler = start.getDefiningOp();
  bool isFilled = isPointwise(filler);
  bool needsTail = !rest.empty() || (accumulates ? isFilled : !isFilled);
  Matrix unfilled = contraction.start;
  if (isFilled && (!accumulates || contraction.ownsStart))
    unfilled.tensor = cast<linalg::LinalgOp>(filler).getDpsInits().front();
  Value old = fp8gemm::materialize(builder, contraction.start);
  Value target = fp8gemm::materialize(builder, unfilled);
  if (unfilled.tensor == start)
    target = old;
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, builder.getLoc(), target);
  if (unfilled.isTransposed() && !accumulates)
    target =
        tensor::EmptyOp::create(builder, sizes, getElementTypeOrSelf(start));
  Value destination = target;
  if (needsTail)
    destination = tensor::EmptyOp::create(builder, sizes, builder.getF32Type());

  auto matmul = cast<MatmulOpInterface>(
      createMatmul(destination, accumulates && !needsTail));
  std::optional<std::string> error = getVerifierError(matmul);
  if (!error && cast<ShapedType>(matmul.getA().getType()).getShape().back() !=
                    loops.sizes[K])
    error = "it sums over only a part of its operands";
  if (error) {
    matmul.erase();
    return fail(*error);
  }
  Value result = matmul->getResult(0);
  if (needsTail)
    result = applyRest(result, accumulates ? old : Value(), target);
  op->replaceAllUsesWith(
      ValueRange(unmerge(builder, result, contraction.start)));
  return success();
}

/// Names the operand that is no FP8 data, and where the search for it stopped.
static std::string explainOperands(Contraction contraction) {
  Iteration &iteration = contraction.iteration;
  Type f32 = Float32Type::get(iteration.op.getContext());
  auto findStop = [&](const Product &product) -> const Factor * {
    for (const Factor &factor : product.factors)
      if (!factor.isFp8() &&
          !Formula(factor, f32, contraction.loops).isConstantWithin(K, 2))
        return &factor;
    return nullptr;
  };
  for (OpOperand *operand : iteration.op.getDpsInputOperands()) {
    if (!isa<FloatType>(getElementTypeOrSelf(operand->get())))
      continue;
    Product product =
        factorize(iteration.getOperand(operand), Splitting::Scales);
    if (const Factor *stop = findStop(product))
      return llvm::formatv("operand {0} is not FP8 data times scales: the "
                           "search stopped at {1}",
                           operand->getOperandNumber(), stop->describe());
  }
  if (const Factor *stop = findStop(contraction.product))
    return "its terms are not just products: the search stopped at " +
           stop->describe();
  return "its FP8 operands are not indexed as those of a matmul, a batch of "
         "them or a ragged dot are";
}

LogicalResult mlir::fp8gemm::raiseMatmul(linalg::LinalgOp op,
                                         bool ignoreRounding,
                                         std::string &reason) {
  if (getSummand(op).empty())
    return failure();
  // A sum of one operand is of interest only if that was a sum of products.
  std::string unheard;
  std::string &why = op.getNumDpsInputs() < 2 ? unheard : reason;
  SmallVector<Contraction, 0> contractions = getContractions(op, why);
  if (contractions.empty())
    return failure();
  if (!isOutputType(getElementTypeOrSelf(op->getResult(0)))) {
    why = "it does not work in bf16, f16 or f32";
    return failure();
  }
  for (bool mayCopy : {false, true}) {
    for (const Contraction &contraction : contractions) {
      if (mayCopy && (contraction.isNested || &why == &unheard))
        continue;
      std::string objection;
      MatmulRaiser raiser(contraction, objection);
      if (raiser.matchData(mayCopy) &&
          succeeded(raiser.matchScales(ignoreRounding)) &&
          succeeded(raiser.rewrite()))
        return success();
      if (why.empty())
        why = objection;
    }
  }
  if (why.empty())
    why = explainOperands(contractions.front());
  return failure();
}
