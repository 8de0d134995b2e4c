// Spells out a quantize as the work of each thread. How far a scale reaches
// decides how often x is read.

#include "QuantizePatch.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/Quantization.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDQUANTIZE
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class QuantizeExpansion {
public:
  explicit QuantizeExpansion(QuantizeOp op)
      : op(op), emitter(op), problem(emitter, op), tiling(problem.tiling) {}

  void emitBlocks();
  void emitRows();
  void emitAcrossCtas();
  void emitWithKnownScales();

private:
  /// `isOwner` holds on one of the threads that share a scale.
  using PatchBody = function_ref<void(QuantizePatch patch, Int isOwner)>;
  void forEachPatch(Int rows, Int columns, PatchBody body);
  bool sharesScaleAcrossWarps();
  Value getScales(Value amax);
  Value agreeOnScales(Value amax);

  QuantizeOp op;
  GridEmitter emitter;
  QuantizeProblem problem;
  const QuantizeTiling &tiling;
};
} // namespace

/// Covers so many rows and columns of each matrix of the result.
void QuantizeExpansion::forEachPatch(Int rows, Int columns, PatchBody body) {
  Int down = rows.ceilDiv(tiling.getTileRows());
  Int across = columns.ceilDiv(tiling.getTileColumns());
  Int ctas = down.toI64() * across.toI64();
  ctas = ctas * problem.matrices.toI64();
  emitter.grid(ctas, tiling.getThreads(), [&](Int cta, Int thread) {
    Int band = cta / across, matrix = emitter.i32(0);
    if (cast<ShapedType>(op.getX().getType()).getRank() == 3) {
      matrix = band / down;
      band = band % down;
    }
    Int row = band * tiling.threadsDown;
    row = (row + tiling.getDown(thread)) * tiling.patchRows;
    Int patch = tiling.getAcross(thread);
    Int column = (cta % across * tiling.threadsAcross + patch) *
                 QuantizeTiling::kPatchColumns;
    Int sharer =
        sharesScaleAcrossWarps() ? thread : patch % tiling.threadsPerScale;
    body({emitter, problem, matrix, row, column}, sharer == 0);
  });
}

bool QuantizeExpansion::sharesScaleAcrossWarps() {
  return op.getScaling().getRows() != 1 ||
         tiling.threadsPerScale > chip::kWarpSize;
}

Value QuantizeExpansion::getScales(Value amax) {
  return quantization::getScale(
      emitter, amax, getElementTypeOrSelf(op.getData()), op.getPowerOfTwo(),
      op.getMinAmax().convertToFloat());
}

/// From each thread's magnitudes to the scales of all that share them.
Value QuantizeExpansion::agreeOnScales(Value amax) {
  constexpr auto kMax = gpu::AllReduceOperation::MAXNUMF;
  SmallVector<Value> magnitudes = emitter.unpack(amax);
  for (Value &magnitude : magnitudes)
    if (sharesScaleAcrossWarps())
      magnitude = gpu::AllReduceOp::create(
          emitter, magnitude,
          gpu::AllReduceOperationAttr::get(op.getContext(), kMax),
          /*uniform=*/true);
    else
      magnitude = gpu::SubgroupReduceOp::create(
          emitter, magnitude, kMax, /*uniform=*/true, tiling.threadsPerScale,
          tiling.laneStride);
  return getScales(emitter.pack(magnitudes));
}

/// A block lies within a tile, and stays in registers.
void QuantizeExpansion::emitBlocks() {
  forEachPatch(problem.rows, problem.columns,
               [&](QuantizePatch patch, Int isOwner) {
                 Lines lines = patch.load();
                 Value scales = agreeOnScales(patch.findAmax(lines));
                 patch.storeData(lines, scales);
                 patch.storeScales(scales, isOwner);
               });
}

/// A CTA goes along its rows twice, and finds them in the cache the second
/// time.
void QuantizeExpansion::emitRows() {
  auto body = [&](QuantizePatch patch, Int isOwner) {
    Int step = emitter.i32(tiling.getTileColumns());
    auto measure = [&](Int column, ValueRange amax) -> SmallVector<Value> {
      QuantizePatch next = patch.atColumn(column);
      return {arith::MaxNumFOp::create(emitter, amax[0],
                                       next.findAmax(next.load()))};
    };
    Value scales = agreeOnScales(
        emitter.loop(patch.getColumn(), problem.columns, step,
                     emitter.zeros(patch.getScalesType()), measure)[0]);
    patch.storeScales(scales, isOwner);
    emitter.loop(patch.getColumn(), problem.columns, step, {},
                 [&](Int column, ValueRange) -> SmallVector<Value> {
                   QuantizePatch next = patch.atColumn(column);
                   next.storeData(next.load(), scales);
                   return {};
                 });
  };
  forEachPatch(problem.rows, emitter.i32(1), body);
}

/// A block spans many CTAs, so it takes three launches. A scale never falls as
/// amax grows, so the block's is the greatest of its tiles', in any order.
void QuantizeExpansion::emitAcrossCtas() {
  Int one = emitter.i32(1);
  forEachPatch(op.getScaling().getRows() == 1 ? problem.rows : one, one,
               [&](QuantizePatch patch, Int isOwner) {
                 patch.storeScales(
                     getScales(emitter.zeros(patch.getScalesType())), isOwner);
               });
  forEachPatch(
      problem.rows, problem.columns, [&](QuantizePatch patch, Int isOwner) {
        patch.raiseScales(agreeOnScales(patch.findAmax(patch.load())), isOwner);
      });
  emitWithKnownScales();
}

void QuantizeExpansion::emitWithKnownScales() {
  forEachPatch(problem.rows, problem.columns, [&](QuantizePatch patch, Int) {
    Value scales = patch.loadScales();
    patch.storeData(patch.load(), scales);
  });
}

static void expandQuantize(QuantizeOp op) {
  QuantizeExpansion expansion(op);
  if (op.getGivenScales())
    expansion.emitWithKnownScales();
  else if (op.getScaling().variesAlongK())
    expansion.emitBlocks();
  else if (op.getScaling().getRows() == 1 && !op.getTranspose())
    expansion.emitRows();
  else
    expansion.emitAcrossCtas();
}

namespace {
struct ExpandQuantize : fp8gemm::impl::ExpandQuantizeBase<ExpandQuantize> {
  LogicalResult runStep() override {
    return expandEach<QuantizeOp>(getOperation(), expandQuantize);
  }
};
} // namespace
