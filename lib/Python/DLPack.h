// The part of DLPack's C exchange API that describes a tensor.

#ifndef FP8GEMM_LIB_PYTHON_DLPACK_H
#define FP8GEMM_LIB_PYTHON_DLPACK_H

#include <cstdint>

namespace fp8gemm::dlpack {

/// The codes of IEEE's types and of BF16.
constexpr uint8_t kFloat = 2, kBFloat = 4;

struct Tensor {
  char *data;
  int32_t deviceType;
  int32_t deviceId;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  /// These belong to the Python object, and last until it changes.
  const int64_t *sizes;
  const int64_t *strides;
  uint64_t byteOffset;
};

struct ExchangeApi {
  uint32_t majorVersion;
  uint32_t minorVersion;
  const ExchangeApi *previous;
  void *allocate, *exportManaged, *importManaged;
  /// May be null. Returns 0, or sets a Python exception.
  int (*describe)(void *object, Tensor *tensor);
};

} // namespace fp8gemm::dlpack

#endif // FP8GEMM_LIB_PYTHON_DLPACK_H
