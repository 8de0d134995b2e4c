// What the barriers of a ring must count, worked out from how it is used.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_RINGS_RINGTRAFFIC_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_RINGS_RINGTRAFFIC_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// The kinds of `Arrival` with which one role fills a slot. A slot that nothing
/// writes is filled `byWarps`.
struct Filling {
  static Filling get(AcquireOp acquire);

  bool byBytes = false, byLanes = false, byWarps = false;
  bool fromOtherCtas = false;
  /// Whether lanes, rather than TMA, write a matrix.
  bool hasMatrixByLanes = false;
};

/// The bytes that one warp announces for a slot.
Int countBytes(Emitter &emitter, AcquireOp acquire);

struct RingTraffic {
  static FailureOr<RingTraffic> get(RingOp ring);

  int64_t arrivalsToFill = 0;
  int64_t arrivalsToFree = 0;
  /// How many CTAs write into each slot. The readers of all must release it.
  int64_t ctas = 1;
  /// Whether WGMMA would not see what was written without a fence.
  bool needsProxyFence = false;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_RINGS_RINGTRAFFIC_H
