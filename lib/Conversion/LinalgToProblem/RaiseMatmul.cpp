// Replaces a contraction that matches with a matmul, and the ops around it.

#include "MatmulRaiser.h"
#include "RaggedGroups.h"
#include "Raise.h"
#include "Trial.h"
#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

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
