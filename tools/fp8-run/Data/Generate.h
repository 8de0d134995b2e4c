// Test data: quantised normal numbers, or small integers whose sums are exact.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_GENERATE_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_GENERATE_H

#include "Data/HostTensor.h"
#include "Data/Random.h"
#include "fp8gemm/Runtime/Artifact.h"

namespace fp8gemm::tools {

/// Fills the live rows of `data`, and the scales that any of them uses. `gain`
/// multiplies the scales, and is a power of two.
void generateOperand(const runtime::ScaledOperand &operand, HostTensor &data,
                     HostTensor &scales, const std::vector<bool> &liveRows,
                     bool exact, double gain, Random random);

/// Fills the rows that a layer quantises in blocks of `width` columns, or
/// whole. If `exact`, that loses nothing.
void generateUnquantized(HostTensor &x, std::optional<int64_t> width,
                         bool exact, Random random);

/// The gain for one operand that brings sums of `depth` products to the size at
/// which activations bend.
double getGainForEpilogue(int64_t depth, bool exact);

/// An element of an epilogue's input. A `positive` one can serve as a limit.
double drawInput(bool positive, bool exact, Random random);

/// Fills a destination that is accumulated into, with numbers as large as a sum
/// of `depth` products, so that neither can go missing unseen.
void generateAddend(HostTensor &destination, int64_t depth, bool exact,
                    Random random);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_GENERATE_H
