// Judges a result against the reference.

#ifndef FP8GEMM_TOOLS_FP8_RUN_CHECK_CHECK_H
#define FP8GEMM_TOOLS_FP8_RUN_CHECK_CHECK_H

#include "Data/Layer.h"
#include "Data/Result.h"

namespace fp8gemm::tools {

struct Verdict {
  /// The first thing found wrong. Empty if the result is right.
  std::string failure;

  int64_t liveRows = 0;
  int64_t checkedRows = 0;
  /// The norm of the error over the norm of the reference.
  double relativeError = 0;
  /// No value if the data or the size gives no grounds for one.
  std::optional<double> relativeErrorLimit;
  /// Replaces that limit after an epilogue or for FP8. It is the root mean
  /// square of (error - rounding) / typical error, and must not exceed 1.
  std::optional<double> typicalRatio;
  /// The largest error of an element, divided by what it is allowed.
  double worstElement = 0;
  /// Elements that could be anything, as after a division by about zero.
  int64_t unboundedElements = 0;
  int64_t nonFiniteElements = 0;
  /// Whether each element had just one right value.
  bool isExact = false;
};

/// Enough for a few seconds.
constexpr double kDefaultCheckBudget = 4e9;

/// If the problem has more multiply-adds than `budget`, a sample of the live
/// rows is compared with the reference. Guard bands and padding rows are always
/// checked in full.
Verdict checkResult(const Workload &workload, const Result &result,
                    double budget = kDefaultCheckBudget);
Verdict checkResult(const LayerWorkload &workload, const Result &result,
                    double budget = kDefaultCheckBudget);

/// The first thing that is wrong with `result`. Empty if it is right.
std::string checkResult(const QuantizeWorkload &workload, const Result &result);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_CHECK_CHECK_H
