// Decides whose word on a schedule counts: the IR's, then the tuning file's,
// then the cost model's.

#ifndef FP8GEMM_SCHEDULE_SELECTOR_H
#define FP8GEMM_SCHEDULE_SELECTOR_H

#include "fp8gemm/Schedule/Passes.h"
#include "fp8gemm/Schedule/ScheduleTable.h"
#include "fp8gemm/Schedule/TuningFile.h"

namespace mlir::fp8gemm {

/// Changes no IR. Each failure comes with a diagnostic.
class Selector {
public:
  static FailureOr<Selector> create(Location location,
                                    const SelectScheduleOptions &options);

  /// A positive `m` overrides the expected one.
  Problem getProblem(MatmulOpInterface op, int64_t m = 0) const;

  /// The schedules for every M, whatever M is expected.
  FailureOr<ScheduleTable> tabulate(MatmulOpInterface op) const;

  /// The entries that `op` is to be compiled with. There is just one, unless it
  /// is dense or of an expert layer, and nothing is known of its M.
  FailureOr<ScheduleTable> select(MatmulOpInterface op) const;

  /// Why `select` gave `selected`, for people to read.
  std::string explain(MatmulOpInterface op,
                      const ScheduleTable &selected) const;

private:
  FailureOr<ScheduleTable> tabulateExperts(ExpertMatmulOpInterface op) const;
  LogicalResult applyTuning(MatmulOpInterface op, ScheduleTable &table) const;

  SelectScheduleOptions options;
  std::vector<TunedEntry> tuned;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_SELECTOR_H
