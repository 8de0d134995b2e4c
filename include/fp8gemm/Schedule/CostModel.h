// The schedules that are worth considering, and how long each would take.

#ifndef FP8GEMM_SCHEDULE_COSTMODEL_H
#define FP8GEMM_SCHEDULE_COSTMODEL_H

#include "fp8gemm/Schedule/Problem.h"

namespace mlir::fp8gemm {

/// Each is within its budget. The list does not depend on `problem.m`.
SmallVector<ScheduleAttr> enumerateSchedules(const Problem &problem);

struct Cost {
  double microseconds = 0;
  /// Tiles for each cluster that the chip holds at once.
  double waves = 0;
  /// What the time is mostly spent waiting for, such as "the tensor cores".
  StringRef limit;
};

/// The schedule must be within its budget.
Cost estimateCost(const Problem &problem, ScheduleAttr schedule);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_COSTMODEL_H
