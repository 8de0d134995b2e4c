// Spells out a quantize as the work of each thread. How far a scale reaches
// decides how often x is read.

#include "QuantizePatch.h"
#include "fp8gemm/Dialect/IR/Chip.h"
#include "fp8gemm/Support/Quantization.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDQUANTIZE
#include "fp8gemm/Conversion/MemoryBoundPasses.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class QuantizeExpansion {
public:
  QuantizeExpansion(GridEmitter &emitter, QuantizeOp op, QuantizeTiling tiling)
      : op(op), emitter(emitter), problem(emitter, op, tiling),
        tiling(problem.tiling) {}

  void emitBlocks();
  void emitBlocksBeside(QuantizeExpansion &transposed);
  void emitRows();
  void emitAcrossCtas();
  void emitWithKnownScales(bool backward);

private:
  /// A CTA's tile, counting tiles, and a thread of that CTA.
  struct Place {
    Int matrix, down, across, thread;
  };
  void forEachThread(Int rows, Int columns, bool backward,
                     function_ref<void(Place)> body);
  QuantizePatch getPatch(Place place);
  /// Holds on one of the threads that share a scale.
  Int isOwner(Place place);
  bool sharesScaleAcrossWarps();
  Value getScales(Value amax);
  Value agreeOnScales(Value amax);
  Value measureRows(const QuantizePatch &patch, Int step);
  void emitBlock(Place place);

  QuantizeOp op;
  GridEmitter &emitter;
  QuantizeProblem problem;
  const QuantizeTiling &tiling;
};
} // namespace

/// Covers so many rows and columns of each matrix of the result.
void QuantizeExpansion::forEachThread(Int rows, Int columns, bool backward,
                                      function_ref<void(Place)> body) {
  Int down = rows.ceilDiv(tiling.getTileRows());
  Int across = columns.ceilDiv(tiling.getTileColumns());
  Int ctas = down.toI64() * across.toI64();
  ctas = ctas * problem.matrices.toI64();
  emitter.grid(ctas, tiling.getThreads(), [&](Int cta, Int thread) {
    if (backward)
      cta = ctas.toI32() - 1 - cta;
    Int band = cta / across, matrix = emitter.i32(0);
    if (cast<ShapedType>(op.getX().getType()).getRank() == 3) {
      matrix = band / down;
      band = band % down;
    }
    body({matrix, band, cta % across, thread});
  });
}

QuantizePatch QuantizeExpansion::getPatch(Place place) {
  Int row = place.down * tiling.threadsDown;
  row = (row + tiling.getDown(place.thread)) * tiling.patchRows;
  Int column = place.across * tiling.threadsAcross;
  column =
      (column + tiling.getAcross(place.thread)) * QuantizeTiling::kPatchColumns;
  return {emitter, problem, place.matrix, row, column};
}

Int QuantizeExpansion::isOwner(Place place) {
  if (sharesScaleAcrossWarps())
    return place.thread == 0;
  return tiling.getAcross(place.thread) % tiling.threadsPerScale == 0;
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

/// The scales of the patch, and of those at each `step` further along its rows.
Value QuantizeExpansion::measureRows(const QuantizePatch &patch, Int step) {
  auto measure = [&](Int column, ValueRange amax) -> SmallVector<Value> {
    QuantizePatch next = patch.atColumn(column);
    return {
        arith::MaxNumFOp::create(emitter, amax[0], next.findAmax(next.load()))};
  };
  return agreeOnScales(emitter.loop(patch.getColumn(), problem.columns, step,
                                    emitter.zeros(patch.getScalesType()),
                                    measure)[0]);
}

/// A block lies within a tile, and stays in registers.
void QuantizeExpansion::emitBlock(Place place) {
  QuantizePatch patch = getPatch(place);
  Lines lines = patch.load();
  Value scales = agreeOnScales(patch.findAmax(lines));
  patch.storeData(lines, scales);
  patch.storeScales(scales, isOwner(place));
}

void QuantizeExpansion::emitBlocks() {
  forEachThread(problem.rows, problem.columns, /*backward=*/false,
                [&](Place place) { emitBlock(place); });
}

/// The second finds the CTA's square of x in the cache.
void QuantizeExpansion::emitBlocksBeside(QuantizeExpansion &transposed) {
  forEachThread(problem.rows, problem.columns, /*backward=*/false,
                [&](Place place) {
                  transposed.emitBlock(
                      {place.matrix, place.across, place.down, place.thread});
                  emitBlock(place);
                });
}

/// A CTA goes along its rows twice, and finds them in the cache the second
/// time.
void QuantizeExpansion::emitRows() {
  auto body = [&](Place place) {
    QuantizePatch patch = getPatch(place);
    Int step = emitter.i32(tiling.getTileColumns());
    Value scales = measureRows(patch, step);
    patch.storeScales(scales, isOwner(place));
    emitter.loop(patch.getColumn(), problem.columns, step, {},
                 [&](Int column, ValueRange) -> SmallVector<Value> {
                   QuantizePatch next = patch.atColumn(column);
                   next.storeData(next.load(), scales);
                   return {};
                 });
  };
  forEachThread(problem.rows, emitter.i32(1), /*backward=*/false, body);
}

/// A block spans many CTAs, so it takes three launches. A scale never falls as
/// amax grows, so the block's is the greatest of its tiles', in any order.
void QuantizeExpansion::emitAcrossCtas() {
  Int one = emitter.i32(1);
  bool byRow = op.getScaling().getRows() == 1;
  forEachThread(
      byRow ? problem.rows : one, one, /*backward=*/false, [&](Place place) {
        QuantizePatch patch = getPatch(place);
        patch.storeScales(getScales(emitter.zeros(patch.getScalesType())),
                          isOwner(place));
      });
  // With a scale to raise for each row, a CTA measures several tiles first.
  constexpr int64_t kTilesForRows = 4;
  int64_t width = tiling.getTileColumns();
  Int step =
      problem.columns.ceilDiv(width * (byRow ? kTilesForRows : 1)) * width;
  forEachThread(problem.rows, step, /*backward=*/false, [&](Place place) {
    QuantizePatch patch = getPatch(place);
    patch.raiseScales(measureRows(patch, step), isOwner(place));
  });
  // What was read last is still in L2.
  emitWithKnownScales(/*backward=*/true);
}

void QuantizeExpansion::emitWithKnownScales(bool backward) {
  forEachThread(problem.rows, problem.columns, backward, [&](Place place) {
    QuantizePatch patch = getPatch(place);
    Value scales = patch.loadScales();
    patch.storeData(patch.load(), scales);
  });
}

static void expandQuantize(QuantizeOp op) {
  GridEmitter emitter(op);
  QuantizeExpansion expansion(emitter, op, QuantizeTiling::get(op));
  if (op.getGivenScales())
    expansion.emitWithKnownScales(/*backward=*/false);
  else if (op.getScaling().variesAlongK())
    expansion.emitBlocks();
  else if (op.getScaling().getRows() == 1 && !op.getTranspose())
    expansion.emitRows();
  else
    expansion.emitAcrossCtas();
}

/// Whether its blocks fill squares of x that are 128 wide.
static bool suitsSquares(QuantizeOp op) {
  ScalingAttr scaling = op.getScaling();
  return !op.getGather() && !op.getScatter() && !op.getGivenScales() &&
         scaling.getColumns() == kPromotionDepth &&
         llvm::is_contained({int64_t{1}, kPromotionDepth}, scaling.getRows());
}

static bool areSeparateBuffers(ArrayRef<Value> memrefs) {
  DenseSet<Value> buffers;
  return llvm::all_of(memrefs, [&](Value memref) {
    while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
      memref = view.getViewSource();
    return buffers.insert(memref).second;
  });
}

/// The op just before `op`, if that quantises the same x the other way.
static QuantizeOp findOtherOrientation(QuantizeOp op) {
  Operation *before = op->getPrevNode();
  while (before &&
         (isa<cf::AssertOp, memref::AllocOp>(before) || isPure(before)))
    before = before->getPrevNode();
  auto other = dyn_cast_or_null<QuantizeOp>(before);
  if (other && other.getX() == op.getX() &&
      other.getTranspose() != op.getTranspose() && suitsSquares(op) &&
      suitsSquares(other) &&
      areSeparateBuffers({op.getX(), op.getData(), op.getScales(),
                          other.getData(), other.getScales()}))
    return other;
  return nullptr;
}

static LogicalResult expandBothOrientations(QuantizeOp op) {
  QuantizeOp other = findOtherOrientation(op);
  if (!other)
    return success();
  GridEmitter emitter(op);
  if (op.getTranspose())
    std::swap(op, other);
  QuantizeTiling tiling = QuantizeTiling::get(other);
  QuantizeExpansion transposed(emitter, other, tiling);
  // The same tile and threads suit both, but a plain row's are neighbours.
  tiling.laneStride = 1;
  QuantizeExpansion(emitter, op, tiling).emitBlocksBeside(transposed);
  op.erase();
  other.erase();
  return success();
}

namespace {
struct ExpandQuantize : fp8gemm::impl::ExpandQuantizeBase<ExpandQuantize> {
  LogicalResult runStep() override {
    if (failed(rewriteEach<QuantizeOp>(getOperation(), expandBothOrientations)))
      return failure();
    return expandEach<QuantizeOp>(getOperation(), expandQuantize);
  }
};
} // namespace
