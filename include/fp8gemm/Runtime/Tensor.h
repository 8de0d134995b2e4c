// Element types, and the arithmetic of strided views.

#ifndef FP8GEMM_RUNTIME_TENSOR_H
#define FP8GEMM_RUNTIME_TENSOR_H

#include "fp8gemm-c/Runtime.h"

#include <array>
#include <cstdint>

namespace fp8gemm::runtime {

/// TMA addresses rows that start on multiples of this many bytes.
constexpr int64_t kTmaAlignment = 16;

/// As MLIR spells them, indexed by Fp8gemmElementType.
constexpr std::array<const char *, 8> kElementTypeNames = {
    "f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "i32", "i64", "f8E8M0FNU"};

constexpr bool isElementType(int32_t type) {
  return type >= 0 && type < static_cast<int32_t>(kElementTypeNames.size());
}

constexpr int64_t getElementBytes(int32_t type) {
  constexpr std::array<int64_t, kElementTypeNames.size()> kBytes = {1, 1, 2, 2,
                                                                    4, 4, 8, 1};
  return kBytes[type];
}

/// For a value of 0 or more.
constexpr int64_t ceilDiv(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor != 0);
}

constexpr int64_t roundUp(int64_t value, int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}

inline bool isEmpty(const Fp8gemmTensor &tensor) {
  for (int dim = 0; dim < tensor.rank; ++dim)
    if (tensor.sizes[dim] == 0)
      return true;
  return false;
}

/// Bytes from the start of the first element to the end of the last.
inline int64_t getSpanBytes(const Fp8gemmTensor &tensor) {
  if (isEmpty(tensor))
    return 0;
  int64_t elements = 1;
  for (int dim = 0; dim < tensor.rank; ++dim)
    elements += (tensor.sizes[dim] - 1) * tensor.strides[dim];
  return elements * getElementBytes(tensor.type);
}

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_TENSOR_H
