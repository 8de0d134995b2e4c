// The condition under which a host takes an entry of a table.

#ifndef FP8GEMM_LIB_SCHEDULE_BRANCHES_H
#define FP8GEMM_LIB_SCHEDULE_BRANCHES_H

#include "fp8gemm/Schedule/ScheduleTable.h"
#include "fp8gemm/Support/Emitter.h"

namespace mlir::fp8gemm {

/// The last range is left open, so that an M beyond the limit still meets the
/// assertion that refuses it.
inline Int emitContains(RangeOfM range, Int m) {
  if (range.first == 0)
    return m <= range.last;
  if (range.last == kMaxSize)
    return m >= range.first;
  return (m >= range.first) & (m <= range.last);
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_SCHEDULE_BRANCHES_H
