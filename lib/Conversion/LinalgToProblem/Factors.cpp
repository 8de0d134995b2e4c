// Takes a product apart into the tensors and scalars that it is of.

#include "Factors.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {

bool Factor::isFp8() const {
  return !body && fp8gemm::isFp8(getElementTypeOrSelf(value));
}

std::string Factor::describe() const {
  Type type = getElementTypeOrSelf(value);
  if (auto argument = dyn_cast<BlockArgument>(value))
    return llvm::formatv("argument {0}, of {1}", argument.getArgNumber(), type);
  return llvm::formatv("'{0}', of {1}", value.getDefiningOp()->getName(), type);
}

namespace {
class Factorizer {
public:
  explicit Factorizer(Splitting splitting) : splitting(splitting) {}

  Product split(const Element &element);
  bool add(Iteration &iteration, Value scalar, bool divides, Product &product);

private:
  Splitting splitting;
  /// Repeated squares would otherwise take for ever.
  int stepsLeft = 512;
};
} // namespace

/// A slice of what is stored is a view that a kernel can take as it is.
static bool hidesComputation(tensor::ExtractSliceOp slice,
                             const Element &element) {
  Value source = slice.getSource();
  while (isView(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  return isPointwise(source.getDefiningOp()) &&
         llvm::none_of(element.indices, hasRowSymbol);
}

Product Factorizer::split(const Element &element) {
  Product whole;
  whole.factors.push_back({element, std::nullopt});
  if (std::optional<Element> source = lookThroughView(element)) {
    auto slice = element.value.getDefiningOp<tensor::ExtractSliceOp>();
    source->isLookedUp |= slice != nullptr;
    // A cast may know a size that its source does not.
    auto cast = element.value.getDefiningOp<tensor::CastOp>();
    bool isStored = (slice && !hidesComputation(slice, element)) ||
                    (cast && !cast.getSource().getDefiningOp());
    return isStored ? whole : split(*source);
  }
  std::optional<Iteration> iteration = getIteration(element);
  Product parts;
  if (!iteration || --stepsLeft < 0 ||
      !add(*iteration, iteration->getYielded(), false, parts))
    return whole;
  // A scale is a scale however it was computed, unless it was only copied.
  const Factor &first = parts.factors.front();
  bool isCopy = parts.factors.size() == 1 && parts.masks.empty() &&
                !parts.rounds && !first.body;
  auto isData = [](const Factor &factor) {
    return factor.isFp8() || !getSummand(factor.value.getDefiningOp()).empty();
  };
  bool splitsScale =
      splitting == Splitting::Scales && !whole.factors[0].isFp8();
  return isCopy || splitsScale || llvm::any_of(parts.factors, isData) ? parts
                                                                      : whole;
}

bool Factorizer::add(Iteration &iteration, Value scalar, bool divides,
                     Product &product) {
  // More would be no dequantisation.
  constexpr size_t kMaxFactors = 8;
  auto addWhole = [&] {
    product.factors.push_back({{scalar, {}}, iteration, divides});
    return product.factors.size() <= kMaxFactors;
  };
  if (std::optional<Element> source = iteration.getSource(scalar)) {
    Product parts = split(*source);
    if (divides && !parts.masks.empty())
      return false;
    for (Factor &factor : parts.factors)
      factor.divides ^= divides;
    product.factors.append(parts.factors);
    product.masks.append(parts.masks);
    product.rounds |= parts.rounds;
    return product.factors.size() <= kMaxFactors;
  }
  Operation *op = scalar.getDefiningOp();
  auto select = dyn_cast<arith::SelectOp>(op);
  if (select && splitting == Splitting::Masks && !divides) {
    std::optional<Element> other = iteration.getSource(select.getFalseValue());
    if (other && isZeros(other->value)) {
      product.masks.push_back({{select.getCondition(), {}}, iteration});
      return add(iteration, select.getTrueValue(), divides, product);
    }
  }
  if (!isa<arith::ExtFOp, arith::TruncFOp, arith::MulFOp, arith::DivFOp>(op) ||
      !isa<FloatType>(scalar.getType()))
    return addWhole();
  unsigned bits = scalar.getType().getIntOrFloatBitWidth();
  if (bits < 16 || (isa<arith::TruncFOp>(op) &&
                    op->getOperand(0).getType().getIntOrFloatBitWidth() > 32))
    return addWhole();
  product.rounds |= bits < 32 && !isa<arith::ExtFOp>(op);
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    bool isDivisor = isa<arith::DivFOp>(op) && operand.getOperandNumber() == 1;
    return add(iteration, operand.get(), divides != isDivisor, product);
  });
}

static void dropOnes(Product &product) {
  llvm::erase_if(product.factors, [](const Factor &factor) {
    return matchPattern(factor.value, m_OneFloat());
  });
}

FailureOr<Product> factorize(Iteration &iteration, ValueRange scalars,
                             Splitting splitting) {
  Product product;
  for (Value scalar : scalars)
    if (!Factorizer(splitting).add(iteration, scalar, false, product))
      return failure();
  dropOnes(product);
  return product;
}

Product factorize(const Element &element, Splitting splitting) {
  Product product = Factorizer(splitting).split(element);
  dropOnes(product);
  return product;
}

SmallVector<Value> getSummand(Operation *reduction) {
  auto op = dyn_cast_if_present<linalg::LinalgOp>(reduction);
  if (!op || !op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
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

Element cropToLoops(ImplicitLocOpBuilder &builder, const Element &element,
                    const Loops &loops, ArrayRef<OpFoldResult> ranges) {
  if (element.indices.empty())
    return element;
  Location loc = builder.getLoc();
  Element cropped = element;
  const auto whole = tensor::getMixedSizes(builder, loc, element.value);
  SmallVector<OpFoldResult> sizes = whole;
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  for (auto [index, offset, size] :
       llvm::zip_equal(cropped.indices, offsets, sizes)) {
    index = loops.simplify(index);
    // `loop floordiv block + start`, where each part may be missing.
    AffineExpr moving = index;
    int64_t start = 0, block = 1;
    auto peel = [&](AffineExprKind kind, int64_t &constant) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(moving);
      if (moving.getKind() != kind || !isa<AffineConstantExpr>(binary.getRHS()))
        return;
      constant = cast<AffineConstantExpr>(binary.getRHS()).getValue();
      moving = binary.getLHS();
    };
    peel(AffineExprKind::Add, start);
    peel(AffineExprKind::FloorDiv, block);
    if (auto fixed = dyn_cast<AffineConstantExpr>(moving)) {
      start = fixed.getValue();
      size = builder.getIndexAttr(1);
    } else if (auto loop = dyn_cast<AffineDimExpr>(moving)) {
      bool isStatic =
          isa<Attribute>(size) && isa<Attribute>(ranges[loop.getPosition()]);
      // An indexing map ties a size to its loop, but not a count of blocks.
      bool countsBlocks = !isFp8(getElementTypeOrSelf(element.value)) &&
                          llvm::is_contained({32, 64, 128}, block);
      if (!isStatic && !element.isLookedUp && !countsBlocks && start == 0)
        continue;
      size = affine::makeComposedFoldedAffineApply(builder, loc,
                                                   loop.ceilDiv(block), ranges);
    } else {
      continue;
    }
    offset = builder.getIndexAttr(start);
    index = loops.simplify(index - start);
  }
  // What reads out of bounds is left for the verifier to refuse.
  if ((sizes == whole && llvm::all_of(offsets, isZeroInteger)) ||
      llvm::any_of(llvm::zip_equal(offsets, sizes, whole), [](auto axis) {
        int64_t start = *getConstantIntValue(std::get<0>(axis));
        std::optional<int64_t> most = getConstantIntValue(std::get<2>(axis));
        return start < 0 ||
               (most && getConstantIntValue(std::get<1>(axis)).value_or(1) >
                            *most - start);
      }))
    return element;
  SmallVector<OpFoldResult> strides(sizes.size(), builder.getIndexAttr(1));
  cropped.value = tensor::ExtractSliceOp::create(builder, element.value,
                                                 offsets, sizes, strides);
  return cropped;
}

} // namespace mlir::fp8gemm
