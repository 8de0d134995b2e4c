// Reads group metadata on the device. Whatever it holds, what comes out of here
// lies within the problem, and no two groups overlap.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_TILELOOP_GROUPMETADATA_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_TILELOOP_GROUPMETADATA_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// A part of the problem: some rows, all columns, and a range of K.
struct Segment {
  Int group, rowBegin, rowEnd, kBegin, kEnd;
};

/// All rows, and all of K.
Segment getWholeProblem(Emitter &emitter, ForEachTileOp op);

/// For the groupings that have one number for each group: how many segments
/// there are. Emitted by the host.
Int countSegments(Emitter &host, ForEachTileOp op);

/// Gives each lane the segment `first + lane`, which has no rows if it is past
/// the last. `carry` starts at 0, and goes from each 32 segments to the next.
Segment readSegments(Emitter &emitter, ForEachTileOp op, Int first, Int &carry);

/// For the contiguous grouping: the live rows, and the others, of the aligned
/// block that holds `row`.
std::pair<Segment, Segment> readBlock(Emitter &emitter, ForEachTileOp op,
                                      Int row);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_TILELOOP_GROUPMETADATA_H
