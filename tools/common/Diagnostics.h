// How a tool fails: one message on standard error, and exit status 1.

#ifndef FP8GEMM_TOOLS_COMMON_DIAGNOSTICS_H
#define FP8GEMM_TOOLS_COMMON_DIAGNOSTICS_H

#include "fp8gemm/Runtime/Messages.h"

#include <cstdio>
#include <new>
#include <string_view>

namespace fp8gemm::tools {

using runtime::concat;

/// Rejects the user's input.
template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  runtime::fail(FP8GEMM_ERROR_ARGUMENT, parts...);
}

inline int reportError(const char *tool, std::string_view message) {
  while (!message.empty() && message.back() == '\n')
    message.remove_suffix(1);
  std::fflush(stdout);
  // The compiler's diagnostics come with a location and a severity.
  if (message.find(": error: ") == std::string_view::npos)
    std::fprintf(stderr, "%s: error: ", tool);
  std::fwrite(message.data(), 1, message.size(), stderr);
  std::fputc('\n', stderr);
  return 1;
}

/// Returns the exit status of `body`, or reports what it throws.
template <typename Body>
int runTool(const char *tool, const Body &body) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    return reportError(tool, "out of host memory");
  } catch (const std::exception &error) {
    return reportError(tool, error.what());
  }
}

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_COMMON_DIAGNOSTICS_H
