// Recognises a sum of products of FP8 elements and their blocks' scales.

#include "MatmulRaiser.h"
#include "RaggedGroups.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Utils/Alignment.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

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
