// Faults that kernels of release 0.1 have, and so must not end a launch.

#ifndef FP8GEMM_LIB_EMULATOR_WARNINGS_H
#define FP8GEMM_LIB_EMULATOR_WARNINGS_H

#include "Machine/Site.h"

#include <atomic>
#include <cstdio>

namespace fp8gemm::emulator {

/// Prints a loaded kernel's first warning, unless warnings are errors.
class Warnings {
public:
  Warnings(std::string kernel, bool areErrors)
      : kernel(std::move(kernel)), areErrors(areErrors) {}

  template <typename... Parts>
  void warn(const Site &site, const Parts &...parts) {
    if (areErrors)
      fail(parts...);
    if (!hasWarned.exchange(true))
      std::fputs(concat("fp8gemm: warning: kernel ", kernel, ": ", parts...,
                        "\n  at ", site,
                        "\n  If fp8gemm 0.1 made this kernel, compile it again "
                        "from level 0.\n")
                     .c_str(),
                 stderr);
  }

private:
  std::string kernel;
  bool areErrors;
  std::atomic<bool> hasWarned = false;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_WARNINGS_H
