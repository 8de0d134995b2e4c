// A few schedules that between them serve every M well.

#ifndef FP8GEMM_SCHEDULE_SCHEDULETABLE_H
#define FP8GEMM_SCHEDULE_SCHEDULETABLE_H

#include "fp8gemm/Schedule/CostModel.h"

namespace mlir::fp8gemm {

/// Each schedule is a kernel to compile and to ship.
constexpr size_t kMaxSchedulesPerTable = 20;

/// Rows per group, from `first` to `last` inclusive.
struct RangeOfM {
  int64_t first = 0, last = kMaxSize;

  bool contains(int64_t m) const { return first <= m && m <= last; }
};

/// Values of M so alike that they always share a schedule. In order, the
/// buckets cover every M.
ArrayRef<RangeOfM> getBuckets();
RangeOfM getBucket(int64_t m);
/// The same for the tokens of an expert layer, where even one more may matter.
ArrayRef<RangeOfM> getTokenBuckets();
RangeOfM getBucket(const Problem &problem);

enum class ScheduleSource : uint8_t { Ir, Model, TuningFile };

struct TableEntry {
  RangeOfM range;
  ScheduleAttr schedule;
  ScheduleSource source = ScheduleSource::Model;
  /// Only an expert layer's matmuls have one.
  std::optional<ExpertPath> path = std::nullopt;
};

/// In order of M, with no gaps. A schedule may have several entries.
using ScheduleTable = SmallVector<TableEntry, 1>;

/// The cost model's choice for each bucket, whatever `problem.m` is.
ScheduleTable tabulateSchedules(const Problem &problem);
/// The same for some buckets, with at most so many schedules.
ScheduleTable tabulateSchedules(const Problem &problem,
                                ArrayRef<RangeOfM> buckets,
                                size_t mostSchedules);

struct Candidate {
  ScheduleAttr schedule;
  Cost cost;
};

/// Every schedule worth considering, the fastest for `problem.m` first.
SmallVector<Candidate> rankSchedules(const Problem &problem);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_SCHEDULETABLE_H
