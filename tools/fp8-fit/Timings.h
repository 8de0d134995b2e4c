// The times that `python -m fp8gemm.tune.survey` has measured.

#ifndef FP8GEMM_TOOLS_FP8_FIT_TIMINGS_H
#define FP8GEMM_TOOLS_FP8_FIT_TIMINGS_H

#include "fp8gemm/Schedule/Problem.h"

#include "llvm/Support/Error.h"

namespace mlir::fp8gemm {

struct Timing {
  ScheduleAttr schedule;
  double microseconds = 0;
};

/// One problem on one card.
struct Shape {
  std::string name, card;
  bool isHeldOut = false;
  /// Whether the times are those of a whole expert layer.
  bool isInLayer = false;
  Problem problem;
  /// The fastest first.
  SmallVector<Timing, 0> timings;
};

/// Schedules that the compiler would now refuse are left out.
llvm::Error readTimings(StringRef path, MLIRContext &context,
                        std::vector<Shape> &shapes);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TOOLS_FP8_FIT_TIMINGS_H
