// Who a thread is, and what the lanes of a warp can work out together.

#ifndef FP8GEMM_LIB_CONVERSION_NVVMCOMMON_THREADS_H
#define FP8GEMM_LIB_CONVERSION_NVVMCOMMON_THREADS_H

#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

Int getThread(Emitter &emitter);
Int getThreadInWarpgroup(Emitter &emitter);
Int getLane(Emitter &emitter);
Int getCta(Emitter &emitter);
Int getCtaCount(Emitter &emitter);
Int getRankInCluster(Emitter &emitter, int64_t clusterSize);

/// Under dependent launch, all before this overlaps the previous kernel, and
/// may not touch what that reads or writes. The next kernel may start after it.
/// Without `admitsNext`, the next kernel starts only once all CTAs have exited.
void awaitPreviousKernel(Emitter &emitter, bool admitsNext = true);

// All lanes of a warp must reach the rest together.

/// True on one lane, the same each time.
Value electLane(Emitter &emitter);
void onOneLane(Emitter &emitter, function_ref<void()> body);
void syncWarp(Emitter &emitter);

/// The `value` of `lane`. ptxas knows the result to be uniform.
Int broadcast(Emitter &emitter, Int value, Int lane);
/// The `value` of the lane `distance` below, or `fill` if there is none.
Int shiftUp(Emitter &emitter, Int value, int64_t distance, Int fill);
/// The float of the lane whose index differs from this one's in the bits of
/// `mask`.
Value exchange(Emitter &emitter, Value value, int64_t mask);
/// Combines each lane's `value` with those of all lanes below. Zero must be the
/// identity of `combine`.
Int scan(Emitter &emitter, Int value, Int (Int::*combine)(Int::Operand) const);
Int countLanes(Emitter &emitter, Value condition);
Int minOverLanes(Emitter &emitter, Int value);

/// The lanes that have the same value as this one.
struct EqualLanes {
  Int below, count;
};
EqualLanes findEqualLanes(Emitter &emitter, Int value);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_NVVMCOMMON_THREADS_H
