// The part of option parsing that all tools share.

#ifndef FP8GEMM_TOOLS_COMMON_COMMANDLINE_H
#define FP8GEMM_TOOLS_COMMON_COMMANDLINE_H

#include "common/Diagnostics.h"
#include "fp8gemm-c/Support.h"

#include <CLI/CLI.hpp>

namespace fp8gemm::tools {

/// Returns false if the user asked only for help or the version.
inline bool parseCommandLine(CLI::App &app, int argc, char **argv) {
  app.set_version_flag("--version", app.get_name() + " " + fp8gemmGetVersion());
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::Success &request) {
    app.exit(request);
    return false;
  } catch (const CLI::ParseError &error) {
    refuse(error.what(), "; see --help");
  }
}

/// Accepts a size from `min` up to the limit of TMA's 32-bit coordinates.
inline CLI::Validator checkSize(int64_t min) {
  return CLI::Range(min, int64_t(INT32_MAX)).description("");
}

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_COMMON_COMMANDLINE_H
