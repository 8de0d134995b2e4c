// Test data: quantised normal numbers, or small integers whose sums are exact.

#ifndef FP8GEMM_TOOLS_FP8_RUN_GENERATE_H
#define FP8GEMM_TOOLS_FP8_RUN_GENERATE_H

#include "HostTensor.h"
#include "Random.h"
#include "fp8gemm/Runtime/Artifact.h"

namespace fp8gemm::tools {

/// Fills the live rows of `data`, and the scales that any of them uses.
void generateOperand(const runtime::Problem::Operand &operand, HostTensor &data,
                     HostTensor &scales, const std::vector<bool> &liveRows,
                     bool exact, Random random);

/// Fills a destination that is accumulated into, with numbers as large as a sum
/// of `depth` products, so that neither can go missing unseen.
void generateAddend(HostTensor &destination, int64_t depth, bool exact,
                    Random random);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_GENERATE_H
