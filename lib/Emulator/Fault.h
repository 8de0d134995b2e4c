// How the emulator reports a fault in a kernel.

#ifndef FP8GEMM_LIB_EMULATOR_FAULT_H
#define FP8GEMM_LIB_EMULATOR_FAULT_H

#include "fp8gemm/Runtime/Messages.h"

#include <cstdint>
#include <ostream>

namespace fp8gemm::emulator {

using runtime::concat;

struct Hex {
  uint64_t value;
};

inline std::ostream &operator<<(std::ostream &os, Hex hex) {
  return os << "0x" << std::hex << hex.value << std::dec;
}

/// Says what went wrong. Whoever is running the instruction adds where.
template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  runtime::fail(FP8GEMM_ERROR_DEVICE, parts...);
}

inline void checkAlignment(uint64_t address, unsigned alignment) {
  if (address % alignment != 0)
    fail("misaligned access: ", Hex{address}, " is not a multiple of ",
         alignment);
}

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_FAULT_H
