// Sees the loops of a sum of products as those of a matmul. These are only
// guesses, which matching the operands then proves or refutes.

#include "Contraction.h"

#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using Kind = Contraction::Kind;

/// Whether an operand's index combines a parallel loop with another loop.
static bool slides(linalg::LinalgOp op) {
  SmallVector<unsigned> kept;
  op.getParallelDims(kept);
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

/// A factor that is itself a sum, as when each block's dot is scaled.
static const Factor *findInnerSum(const Product &product) {
  if (llvm::any_of(product.factors, std::mem_fn(&Factor::isFp8)))
    return nullptr;
  for (const Factor &factor : product.factors) {
    auto sum = factor.value.getDefiningOp<linalg::LinalgOp>();
    if (!factor.divides && !factor.isLookedUp && !getSummand(sum).empty() &&
        isZeros(sum.getDpsInits().front()))
      return &factor;
  }
  return nullptr;
}

/// Fills in the iteration and the product. `getIndex` is as for `getStep`, and
/// is asked about the op's reduction loops and then those of an inner sum.
static LogicalResult expand(Contraction &contraction, const Element &result,
                            function_ref<AffineExpr(int64_t)> getIndex) {
  Splitting splitting =
      contraction.kind == Kind::Ragged ? Splitting::Masks : Splitting::Data;
  auto getProduct = [&](std::optional<Iteration> step) -> FailureOr<Product> {
    if (!step)
      return failure();
    return factorize(*step, getSummand(step->op), splitting);
  };
  std::optional<Iteration> outer = getStep(result, getIndex);
  FailureOr<Product> product = getProduct(outer);
  if (failed(product))
    return failure();
  contraction.iteration = *outer;
  contraction.product = *product;
  const Factor *sum = findInnerSum(*product);
  if (!sum)
    return success();

  FailureOr<Product> inner = getProduct(getStep(*sum, getIndex));
  if (failed(inner))
    return failure();
  Product &all = contraction.product;
  all.factors.erase(all.factors.begin() + (sum - product->factors.begin()));
  all.factors.append(inner->factors);
  all.masks.append(inner->masks);
  all.rounds |= inner->rounds || !getElementTypeOrSelf(sum->value).isF32();
  contraction.isNested = true;
  return success();
}

/// The result as [M,N] or [G,M,N].
static SmallVector<Matrix> getLayouts(Value start) {
  int64_t rank = cast<ShapedType>(start.getType()).getRank();
  SmallVector<Matrix> layouts;
  for (int64_t split = rank - 1; split >= std::min<int64_t>(rank - 1, 1);
       --split)
    layouts.emplace_back(start, split);
  for (int64_t second = rank - 1; second >= 2; --second) {
    for (int64_t first = second - 1; first >= 1; --first) {
      layouts.emplace_back(start, ArrayRef{first, second});
      layouts.push_back(Matrix(layouts.back()));
      layouts.back().order = {1, 0, 2};
    }
  }
  return layouts;
}

SmallVector<Contraction, 0>
mlir::fp8gemm::getContractions(linalg::LinalgOp op, std::string &reason) {
  MLIRContext *context = op.getContext();
  auto getIndex = [&](Loop loop) { return getAffineDimExpr(loop, context); };
  auto fail = [&](const Twine &why) {
    reason = why.str();
    return SmallVector<Contraction, 0>();
  };
  // A first look finds the ranges of the reduction loops.
  Element first{op->getResult(0), {}};
  first.indices.assign(first.getShape().size(), getIndex(M) * 0);
  SmallVector<int64_t> ranges;
  auto record = [&](int64_t range) {
    ranges.push_back(range);
    return getIndex(K) * 0;
  };
  if (first.indices.empty() || !getStep(first, record))
    return fail("its result is not one matrix");
  ranges.clear();
  Contraction any;
  any.kind = Kind::Ragged;
  if (failed(expand(any, first, record)))
    return fail("its terms have too many factors");
  if (ShapedType::isDynamicShape(first.getShape()) && slides(op))
    return fail("as in a convolution, an operand may be longer than the "
                "dynamic result");
  int64_t depth = getMergedSize(ranges);
  if (depth <= 0 || depth > kMaxSize)
    return fail("K is dynamic or out of range, so rows may not start on "
                "16-byte boundaries");
  if (depth % chip::kTmaAlignment != 0)
    return fail("K is " + Twine(depth) +
                ", so rows do not start on 16-byte boundaries");

  SmallVector<Contraction, 0> found;
  // `digits` are the reduction loops, outermost first. They count `position`
  // together, which is K or else a mix of K and so many ragged `groups`.
  auto add = [&](const Matrix &start, ArrayRef<size_t> digits,
                 AffineExpr position, int64_t groups) {
    SmallVector<int64_t, 3> shape = start.getShape();
    SmallVector<AffineExpr> at{getIndex(M), getIndex(N)};
    Kind kind = groups == 1 ? Kind::Dense : Kind::Ragged;
    if (shape.size() == 3) {
      kind = Kind::Batched;
      at.insert(at.begin(), getIndex(G));
    }
    auto sizes =
        llvm::map_to_vector(digits, [&](size_t loop) { return ranges[loop]; });
    auto parts = delinearize(position, sizes);
    SmallVector<AffineExpr> indices(ranges.size());
    for (auto [loop, part] : llvm::zip_equal(digits, *parts))
      indices[loop] = part;
    Contraction contraction;
    contraction.kind = kind;
    contraction.loops.sizes = {shape[shape.size() - 2], shape.back(),
                               depth / groups,
                               kind == Kind::Batched ? shape.front() : groups};
    contraction.start = start;
    contraction.ownsStart = start.tensor.hasOneUse();
    std::optional<Element> result = start.getElement(at);
    if (!result || contraction.loops.sizes[K] % chip::kTmaAlignment != 0)
      return;
    result->value = op->getResult(0);
    // It must meet the loops that the first look did.
    size_t next = 0;
    bool agrees = true;
    auto replay = [&](int64_t range) {
      agrees &= next < ranges.size() && ranges[next] == range;
      return indices[next++ % ranges.size()];
    };
    if (succeeded(expand(contraction, *result, replay)) && agrees &&
        next == ranges.size())
      found.push_back(std::move(contraction));
  };
  // A ragged dot masks A, and has a stack of matrices as B.
  int64_t groups = 1;
  for (const Factor &factor : any.product.factors)
    if (!any.product.masks.empty() && factor.isFp8() &&
        factor.getShape().size() == 3)
      groups = factor.getShape().front();
  // More loops than this are tried only in their own order.
  constexpr size_t kMaxPermuted = 3;
  auto digits = llvm::to_vector(llvm::seq(ranges.size()));
  SmallVector<Matrix> layouts = getLayouts(op.getDpsInits().front());
  if (!layouts.front().getElement({getIndex(M), getIndex(N)}))
    reason = "M has more than two dimensions, and an inner one is dynamic";
  for (const Matrix &start : layouts) {
    do {
      add(start, digits, getIndex(K), 1);
      if (start.order.size() != 2 || groups <= 1 || depth % groups != 0)
        continue;
      add(start, digits, getIndex(G) * (depth / groups) + getIndex(K), groups);
      add(start, digits, getIndex(K) * groups + getIndex(G), groups);
    } while (digits.size() <= kMaxPermuted &&
             std::next_permutation(digits.begin(), digits.end()));
  }
  if (found.empty() && reason.empty())
    reason = "its terms have too many factors";
  return found;
}
