// The winners that the tuner has measured. docs/tuning.md has the format.

#ifndef FP8GEMM_SCHEDULE_TUNINGFILE_H
#define FP8GEMM_SCHEDULE_TUNINGFILE_H

#include "fp8gemm/Schedule/Problem.h"

#include "llvm/Support/Error.h"

namespace mlir::fp8gemm {

struct TunedEntry {
  std::string key;
  int64_t m = 0;
  /// Stays text until it is needed, so that it fails only its own problem.
  std::string schedule;
  /// What it was measured on, or 0 if it holds for any card.
  int64_t smCount = 0, bandwidth = 0;
};

llvm::Expected<std::vector<TunedEntry>> readTuningFile(StringRef path);

/// All that the best schedule depends on, apart from M.
std::string getTuningKey(MatmulOpInterface op, const Problem &problem);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_TUNINGFILE_H
