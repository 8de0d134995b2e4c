// From the comparison of elements to a verdict.

#ifndef FP8GEMM_TOOLS_FP8_RUN_CHECK_JUDGE_H
#define FP8GEMM_TOOLS_FP8_RUN_CHECK_JUDGE_H

#include "Check/Check.h"
#include "Check/Compare.h"

namespace fp8gemm::tools {

/// Completes a verdict that has its numbers of rows. It also looks at padding
/// and guard bands. A plain sum is of normal products, rounded once to 16 bits
/// or more; only for that does a fixed limit on the norm hold.
void judge(const Workload &workload, const Result &result, const Tally &tally,
           bool isPlainSum, Verdict &verdict);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_CHECK_JUDGE_H
