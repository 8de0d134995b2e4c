// Takes a product apart into the tensors and scalars that it is of.

#include "Factors.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::fp8gemm {

/// More would be no dequantisation, and repeated squares would take for ever.
constexpr size_t kMaxFactors = 8;

bool isFp8(const Element &element) {
  return isFp8(getElementTypeOrSelf(element.value));
}

static Product factorize(const Element &element) {
  Product whole{{element}};
  if (std::optional<Element> source = lookThroughView(element))
    if (!element.value.getDefiningOp<tensor::ExtractSliceOp>())
      return factorize(*source);
  std::optional<Iteration> iteration = getIteration(element);
  if (!iteration)
    return whole;
  FailureOr<Product> parts = factorize(*iteration, iteration->getYielded());
  if (failed(parts))
    return whole;
  // A scale is a scale however it was computed, unless it was only copied.
  bool isCopy = parts->factors.size() == 1 && !parts->rounds;
  auto hasFp8 = [](const Element &factor) { return isFp8(factor); };
  return isCopy || llvm::any_of(parts->factors, hasFp8) ? *parts : whole;
}

static bool addFactors(Iteration &iteration, Value scalar, Product &product) {
  if (std::optional<Element> source = iteration.getSource(scalar)) {
    Product parts = factorize(*source);
    product.factors.append(parts.factors);
    product.rounds |= parts.rounds;
    return product.factors.size() <= kMaxFactors;
  }
  Operation *op = scalar.getDefiningOp();
  if (!isa<arith::ExtFOp, arith::TruncFOp, arith::MulFOp>(op))
    return false;
  unsigned bits = scalar.getType().getIntOrFloatBitWidth();
  if (bits < 16)
    return false;
  product.rounds |= bits < 32 && !isa<arith::ExtFOp>(op);
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    return addFactors(iteration, operand, product);
  });
}

FailureOr<Product> factorize(Iteration &iteration, ValueRange scalars) {
  Product product;
  for (Value scalar : scalars)
    if (!addFactors(iteration, scalar, product))
      return failure();
  return product;
}

Value takeWhatIsRead(ImplicitLocOpBuilder &builder, const Element &factor,
                     ArrayRef<OpFoldResult> ranges) {
  if (factor.indices.empty())
    return factor.value;
  Location loc = builder.getLoc();
  const auto whole = tensor::getMixedSizes(builder, loc, factor.value);
  SmallVector<OpFoldResult> sizes = whole;
  for (auto [given, size] : llvm::zip_equal(factor.indices, sizes)) {
    AffineExpr index = simplifyAffineExpr(given, ranges.size(), kRowSymbols);
    AffineExpr block = builder.getAffineConstantExpr(1);
    if (index.getKind() == AffineExprKind::FloorDiv) {
      block = cast<AffineBinaryOpExpr>(index).getRHS();
      index = cast<AffineBinaryOpExpr>(index).getLHS();
    }
    auto loop = dyn_cast<AffineDimExpr>(index);
    // An indexing map ties a size to its loop, but not a count of blocks.
    bool countsBlocks =
        !isFp8(factor) && llvm::any_of(kScaleBlocks, [&](auto sides) {
          return block == sides.second;
        });
    if (!loop || (!factor.isLookedUp && !countsBlocks))
      continue;
    // The verifier compares static sizes. Data cut along K may be unaligned.
    if ((isa<Attribute>(size) && isa<Attribute>(ranges[loop.getPosition()])) ||
        (isFp8(factor) && loop.getPosition() == ranges.size() - 1))
      continue;
    size = affine::makeComposedFoldedAffineApply(builder, loc,
                                                 loop.ceilDiv(block), ranges);
  }
  if (sizes == whole)
    return factor.value;
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(builder, factor.value, offsets, sizes,
                                        strides);
}

} // namespace mlir::fp8gemm
