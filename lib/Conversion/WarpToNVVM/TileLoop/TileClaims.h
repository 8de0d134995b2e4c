// Under a `dynamic` schedule, the tile loader takes each next tile from a
// counter that all CTAs share, and tells every role through a ring.

#ifndef FP8GEMM_LIB_CONVERSION_WARPTONVVM_TILELOOP_TILECLAIMS_H
#define FP8GEMM_LIB_CONVERSION_WARPTONVVM_TILELOOP_TILECLAIMS_H

#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

class TileClaims {
public:
  /// Adds the ring. Fails unless each role has one loop whose tiles to claim.
  static FailureOr<TileClaims> create(LaunchOp launch);

  /// The number of this CTA's next tile. Each CTA starts on its own number, and
  /// asks once after each tile.
  Int getNext(Emitter &emitter) const;

  /// Leaves the counter zero. This CTA's last number was `excess` past the
  /// tiles'.
  void finish(Emitter &emitter, Int excess) const;

private:
  Value ring, counter;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_WARPTONVVM_TILELOOP_TILECLAIMS_H
