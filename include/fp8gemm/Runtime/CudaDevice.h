// A Hopper GPU, reached through the CUDA driver alone.

#ifndef FP8GEMM_RUNTIME_CUDADEVICE_H
#define FP8GEMM_RUNTIME_CUDADEVICE_H

#include "fp8gemm/Runtime/Device.h"

#include <memory>

namespace fp8gemm::runtime {

/// Throws an error of kind FP8GEMM_ERROR_NO_DEVICE if there is no driver that
/// is new enough, no such GPU, or the GPU is not a Hopper.
std::unique_ptr<Device> openCudaDevice(int ordinal);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_CUDADEVICE_H
