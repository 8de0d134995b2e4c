// How well some constants rank the timed schedules, and the search for better.

#ifndef FP8GEMM_TOOLS_FP8_FIT_FIT_H
#define FP8GEMM_TOOLS_FP8_FIT_FIT_H

#include "Schedule/CostConstants.h"
#include "Timings.h"

namespace mlir::fp8gemm {

/// All are logarithms of ratios of times.
struct Judgement {
  /// Of the schedule that the model would choose, over the fastest.
  double loss = 0;
  /// The root mean square, in which the fastest schedules count most.
  double error = 0;
  /// The mean of the same errors.
  double bias = 0;
  /// As `loss`, but a near tie shares the choice, so that it varies smoothly.
  double smoothLoss = 0;
};

Judgement judge(const Shape &shape, const CostConstants &constants);

/// Changes the constants in `free`, to suit the shapes that are not held out.
CostConstants fit(ArrayRef<Shape> shapes,
                  ArrayRef<double CostConstants::*> free);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TOOLS_FP8_FIT_FIT_H
