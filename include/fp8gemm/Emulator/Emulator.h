// A device that interprets PTX on the CPU, to check kernels without a GPU.

#ifndef FP8GEMM_EMULATOR_EMULATOR_H
#define FP8GEMM_EMULATOR_EMULATOR_H

#include "fp8gemm/Runtime/Device.h"

#include <cstdint>
#include <memory>

namespace fp8gemm::emulator {

struct Options {
  /// Few SMs make small problems wrap the rings and the tile loop.
  unsigned smCount = 4;
  /// Varies the order of warps and of asynchronous completions.
  uint64_t seed = 0;
  /// Makes a fault of what is otherwise a warning on standard error.
  bool strict = false;
};

/// Its global memory is host memory, and a launch returns when it is complete.
std::unique_ptr<runtime::Device> createDevice(const Options &options);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_EMULATOR_EMULATOR_H
