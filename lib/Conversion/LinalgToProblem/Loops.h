// Index arithmetic that knows the ranges of the loops.

#ifndef FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_LOOPS_H
#define FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_LOOPS_H

#include "mlir/IR/AffineExpr.h"

namespace mlir::fp8gemm {

/// The ranges of the loops, which may be dynamic.
struct Loops {
  SmallVector<int64_t, 4> sizes;

  /// As a sum of multiples of loops and of their quotients, so that whatever
  /// reshapes took apart comes together again.
  AffineExpr simplify(AffineExpr index) const;
  /// `index - base`, if that is constant.
  std::optional<int64_t> getOffset(AffineExpr index, AffineExpr base) const;
};

/// Which block of `size` an index is in. A dynamic size spans everything.
AffineExpr getBlock(AffineExpr index, int64_t size);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALGTOPROBLEM_LOOPS_H
