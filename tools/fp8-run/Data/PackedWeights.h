// Packed 4-bit weights, read one at a time as docs/formats.md describes them.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_PACKEDWEIGHTS_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_PACKEDWEIGHTS_H

#include "Data/HostTensor.h"
#include "Data/Random.h"
#include "fp8gemm/Runtime/Problem.h"

namespace fp8gemm::tools {

/// With its scales applied. `at.column` counts weights.
double getPackedWeight(const runtime::ScaledOperand &operand,
                       const HostTensor &data, const HostTensor &scales,
                       Index at);

/// As `generateOperand` does for FP8. Every row is live.
void generatePacked(const runtime::ScaledOperand &operand, HostTensor &data,
                    HostTensor &scales, bool exact, double gain, Random random);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_PACKEDWEIGHTS_H
