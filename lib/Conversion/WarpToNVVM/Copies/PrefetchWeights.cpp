// Sets device memory to work while a short kernel is still setting itself up.

#include "Conversion/NVVMCommon/Memory.h"
#include "Conversion/NVVMCommon/Threads.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PREFETCHWEIGHTS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr int64_t kLineBytes = 128;
/// About what device memory delivers until TMA takes over. More holds up the
/// first loads.
constexpr int64_t kLinesInAll = 32768, kLinesInRow = 4;

/// The loads of a matrix that is streamed: two if the matmul is gated. With a
/// matrix for each group, only the metadata could say which comes first.
static SmallVector<CopyInOp> findStreamedLoads(LaunchOp launch) {
  SmallVector<CopyInOp> loads;
  launch.walk([&](CopyInOp load) {
    if (load.getStreaming() && load.getSource().getType().getRank() == 2 &&
        !launch->isAncestor(load.getSource().getParentBlock()->getParentOp()))
      loads.push_back(load);
  });
  return loads;
}

/// The start of this CTA's part of K, which is read in blocks of `columns`.
static void prefetchRow(Emitter &emitter, Value source, Int row, int64_t splits,
                        int64_t columns) {
  GlobalArray matrix(emitter, source);
  int64_t lineColumns = kLineBytes / matrix.getElementBytes();
  Emitter host = getHostEmitter(emitter);
  Int lines = (host.i64(kLinesInAll / splits) / host.size(source, 0).max(1))
                  .clamp(1, kLinesInRow);
  Int width = emitter.of((lines * lineColumns).toI32());

  Int blocks = matrix.getSize(1).ceilDiv(columns);
  Int first = blocks * getRankInCluster(emitter, splits) / splits * columns;
  width =
      width.min(matrix.getSize(1) - first).where(row < matrix.getSize(0), 0);
  Value start = matrix.getAddress({row, first});
  auto inL2 = emitter.getAttr<NVVM::PrefetchCacheLevelAttr>(
      NVVM::PrefetchCacheLevel::L2);
  for (int64_t line = 0; line < kLinesInRow; ++line)
    emitter.ifThen(width >= line * lineColumns + 1, [&] {
      Value address =
          LLVM::GEPOp::create(emitter, start.getType(), emitter.getI8Type(),
                              start, Value(emitter.i32(line * kLineBytes)));
      NVVM::PrefetchOp::create(emitter, inL2, /*evictPriority=*/nullptr,
                               address, /*predicate=*/Value());
    });
}

static LogicalResult prefetchWeights(LaunchOp launch) {
  SmallVector<CopyInOp> loads = findStreamedLoads(launch);
  if (loads.empty() || contains<NVVM::PrefetchOp>(launch))
    return success();
  BufferType block = loads.front().getBuffer().getType();
  int64_t rows = block.getRows() * static_cast<int64_t>(loads.size());
  int64_t splits = launch.getSchedule().getSplitK();

  // A thread takes a row. The first warp is busy with the barriers.
  Emitter emitter(launch);
  emitter.setInsertionPointToStart(launch.getBody());
  Int inTile = getThread(emitter) - chip::kWarpSize;
  emitter.ifThen((inTile >= 0) & (inTile < rows), [&] {
    prefetchRow(emitter, loads.front().getSource(),
                getCta(emitter) / splits * rows + inTile, splits,
                block.getColumns());
  });
  return success();
}

namespace {
struct PrefetchWeights : fp8gemm::impl::PrefetchWeightsBase<PrefetchWeights> {
  LogicalResult runStep() override {
    return lowerEach<LaunchOp>(prefetchWeights);
  }
};
} // namespace
