// Compares elements of a result with what is expected of them.

#ifndef FP8GEMM_TOOLS_FP8_RUN_CHECK_COMPARE_H
#define FP8GEMM_TOOLS_FP8_RUN_CHECK_COMPARE_H

#include "Data/Result.h"
#include "Reference/Interval.h"

namespace fp8gemm::tools {

/// What comparing some elements has found.
struct Tally {
  double errorSquares = 0;
  double referenceSquares = 0;
  /// The sum of the squares of (error - rounding) / typical error.
  double typicalSquares = 0;
  /// The largest error, divided by what it is allowed.
  double worstElement = 0;
  /// Elements that may have more than one value, may have any, and may be NaN.
  int64_t inexactCount = 0;
  int64_t unboundedCount = 0;
  int64_t nanCount = 0;
  /// Elements that are NaN or infinite, and those that are neither and have a
  /// bound.
  int64_t nonFiniteCount = 0;
  int64_t boundedCount = 0;
  int64_t wrongCount = 0;
  std::string firstWrong;

  void add(const Tally &other);
};

/// Compares the elements from `first` along its row. For an FP8 result they
/// are one whole block.
void compareElements(const runtime::Problem &problem, const Result &result,
                     Index first, const std::vector<Expectation> &expected,
                     Tally &tally);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_CHECK_COMPARE_H
