// Chooses the patches and the tiles of a quantize.

#include "QuantizeTiling.h"

#include "fp8gemm/Dialect/IR/Chip.h"

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kQuantizeThreads = 256;

/// The fewest threads, from `least` to `most`, that cover a row of the result.
static int64_t getThreadsAcross(QuantizeOp op, int64_t least, int64_t most) {
  int64_t columns = cast<ShapedType>(op.getData().getType()).getShape().back();
  if (ShapedType::isDynamic(columns))
    return most;
  auto threads = static_cast<int64_t>(llvm::PowerOf2Ceil(
      llvm::divideCeilSigned(columns, QuantizeTiling::kPatchColumns)));
  return std::clamp(threads, least, most);
}

QuantizeTiling QuantizeTiling::get(QuantizeOp op) {
  ScalingAttr scaling = op.getScaling();
  // Where a scale spans a whole dimension, the work is still cut into blocks.
  constexpr int64_t kDefaultSide = 128;
  int64_t width = scaling.variesAlongK() ? scaling.getColumns() : kDefaultSide;
  int64_t height = scaling.getRows() > 1 ? scaling.getRows() : kDefaultSide;
  int64_t threadsPerBlock = width / kPatchColumns;
  QuantizeTiling tiling;
  tiling.threadsAcross = tiling.threadsPerScale = threadsPerBlock;
  // A tall block has a CTA to itself. Narrow blocks of one row lie side by
  // side.
  if (scaling.getRows() == 1)
    tiling.threadsAcross = kDefaultSide / kPatchColumns;

  if (op.getTranspose()) {
    // Each column of a patch is one load, so the transposition needs no shared
    // memory. A warp loads 64 consecutive bytes of each row and stores 128.
    tiling.patchRows =
        std::min(getAccessLength(op.getX().getType()),
                 height * tiling.threadsAcross / chip::kWarpSize);
    tiling.threadsDown = height / tiling.patchRows;
    tiling.laneStride = chip::kWarpSize / tiling.threadsAcross;
  } else if (scaling.getRows() != 1) {
    tiling.threadsDown = std::min(height, kQuantizeThreads / threadsPerBlock);
    tiling.patchRows = height / tiling.threadsDown;
  } else if (scaling.variesAlongK()) {
    // Small CTAs have the least latency, and lose no bandwidth. Scattered rows
    // are written fastest in long runs.
    if (op.getScatter())
      tiling.threadsAcross =
          getThreadsAcross(op, tiling.threadsAcross, chip::kWarpSize);
    tiling.threadsDown = chip::kWarpgroupSize / tiling.threadsAcross;
  } else {
    // A row is reduced within a warp, or else it has a CTA to itself.
    int64_t across = getThreadsAcross(op, threadsPerBlock, kQuantizeThreads);
    tiling.threadsAcross = tiling.threadsPerScale = across;
    tiling.threadsDown =
        across > chip::kWarpSize ? 1 : kQuantizeThreads / across;
  }
  return tiling;
}
