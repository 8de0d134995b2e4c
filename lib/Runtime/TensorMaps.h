// Turns a plan's tensor map into one for the arguments at hand.

#ifndef FP8GEMM_LIB_RUNTIME_TENSORMAPS_H
#define FP8GEMM_LIB_RUNTIME_TENSORMAPS_H

#include "Arguments.h"

namespace fp8gemm::runtime {

/// Throws if TMA cannot address the argument, which must not be empty.
TensorMapSpec resolveTensorMap(const Parameter &parameter,
                               const BoundArguments &arguments);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_TENSORMAPS_H
