// What the barriers of a ring must count, worked out from how it is used.

#ifndef FP8GEMM_LIB_CONVERSION_RINGTRAFFIC_H
#define FP8GEMM_LIB_CONVERSION_RINGTRAFFIC_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Dialect/Transforms/Emitter.h"

namespace mlir::fp8gemm {

/// How one role fills a slot. Each way of filling arrives differently.
struct Filling {
  static Filling get(AcquireOp acquire);

  /// TMA, or stores from other CTAs: each warp arrives, and announces the bytes
  /// that will land for it.
  bool byBytes = false;
  /// cp.async: each lane arrives when its copies have landed. A bulk copy of
  /// scales announces its bytes before that.
  bool byLanes = false;
  /// Ordinary stores, or none at all: each warp arrives.
  bool byWarps = false;
  bool fromOtherCtas = false;
};

/// The bytes that one warp announces for a slot.
Int countBytes(Emitter &emitter, AcquireOp acquire);

struct RingTraffic {
  static FailureOr<RingTraffic> get(RingOp ring);

  int64_t arrivalsToFill = 0;
  int64_t arrivalsToFree = 0;
  /// How many CTAs write into each slot. The readers of all must release it.
  int64_t ctas = 1;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_RINGTRAFFIC_H
