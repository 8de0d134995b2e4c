// What the user asked of fp8-run.

#ifndef FP8GEMM_TOOLS_FP8_RUN_OPTIONS_H
#define FP8GEMM_TOOLS_FP8_RUN_OPTIONS_H

#include "Data/DataOptions.h"

namespace fp8gemm::tools {

struct Options : DataOptions {
  std::string file;
  std::optional<int64_t> expectedM;
  std::string tuningFile;
  bool ignoreRounding = false;
  std::string output;

  /// "auto", "cuda" or "emulator".
  std::string device = "auto";
  int sms = 0;
  bool dependentLaunch = false;
  bool skipCheck = false;
};

/// No value if the user asked only for help or the version.
std::optional<Options> parseOptions(int argc, char **argv);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_OPTIONS_H
