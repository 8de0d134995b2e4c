// The values of one launch's kernel parameters.

#ifndef FP8GEMM_LIB_RUNTIME_PARAMETERS_H
#define FP8GEMM_LIB_RUNTIME_PARAMETERS_H

#include "Arguments.h"

namespace fp8gemm::runtime {

/// Meant for the stack: it has room for any kernel, and fills only what it
/// uses.
class ParameterValues {
public:
  ParameterValues(const Launch &launch, const BoundArguments &arguments,
                  void *workspace, Device &device);
  ParameterValues(const ParameterValues &) = delete;
  ParameterValues &operator=(const ParameterValues &) = delete;

  void **getAddresses() { return addresses.data(); }
  size_t getCount() const { return count; }

private:
  template <typename Value>
  void append(const Value &value);

  struct alignas(TensorMap) Slot {
    unsigned char bytes[sizeof(TensorMap)];
  };

  std::array<Slot, kMaxParameters> slots;
  std::array<void *, kMaxParameters> addresses;
  size_t count = 0;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_PARAMETERS_H
