// What a launch has written.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_RESULT_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_RESULT_H

#include "Data/HostTensor.h"
#include "fp8gemm/Runtime/Problem.h"

#include <cmath>

namespace fp8gemm::tools {

struct Result {
  HostTensor data;
  /// Only if the data is FP8.
  HostTensor scales{};
};

/// Where an element's scale is.
inline Index locateScale(const runtime::ScaledOperand &operand, Index at) {
  return {at.group, at.row / operand.blockRows.value_or(INT64_MAX),
          at.column / operand.blockColumns.value_or(INT64_MAX)};
}

/// As f32.
inline HostTensor dequantize(const runtime::ScaledOperand &operand,
                             const Result &result) {
  HostTensor values(FP8GEMM_TYPE_F32, result.data.getShape());
  values.forEachIndex([&](Index at) {
    values.set(at, result.data.get(at) *
                       result.scales.get(locateScale(operand, at)));
  });
  return values;
}

inline int64_t countNonFinite(const HostTensor &tensor) {
  int64_t count = 0;
  tensor.forEachIndex(
      [&](Index at) { count += !std::isfinite(tensor.get(at)); });
  return count;
}

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_RESULT_H
