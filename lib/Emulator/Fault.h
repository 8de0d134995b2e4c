// How the emulator reports a fault in a kernel.

#ifndef FP8GEMM_LIB_EMULATOR_FAULT_H
#define FP8GEMM_LIB_EMULATOR_FAULT_H

#include "fp8gemm/Runtime/Error.h"

#include <cstdint>
#include <ostream>
#include <sstream>
#include <string>

namespace fp8gemm::emulator {

struct Hex {
  uint64_t value;
};

inline std::ostream &operator<<(std::ostream &os, Hex hex) {
  return os << "0x" << std::hex << hex.value << std::dec;
}

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream os;
  (os << ... << parts);
  return os.str();
}

/// Says what went wrong. Whoever is running the instruction adds where.
template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  throw runtime::Error(FP8GEMM_ERROR_DEVICE, concat(parts...));
}

inline void checkAlignment(uint64_t address, unsigned alignment) {
  if (address % alignment != 0)
    fail("misaligned access: ", Hex{address}, " is not a multiple of ",
         alignment);
}

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_FAULT_H
