// Where something happened, for reports.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_SITE_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_SITE_H

#include "Fault.h"
#include "Machine/Program.h"

namespace fp8gemm::emulator {

struct Site {
  const Instruction *instruction = nullptr;
  unsigned block = 0;
  unsigned warp = 0;
};

inline std::ostream &operator<<(std::ostream &os, const Site &site) {
  return os << "line " << site.instruction->line << ", block " << site.block
            << ", warp " << site.warp << " (" << site.instruction->opcode
            << ")";
}

/// Calls `fn`, and adds `site` to any fault that it reports.
template <typename Fn>
void runAt(const Site &site, const Fn &fn) {
  try {
    fn();
  } catch (const runtime::Error &error) {
    fail(error.what(), "\n  at ", site);
  }
}

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_SITE_H
