// What the user asked of fp8-run.

#ifndef FP8GEMM_TOOLS_FP8_RUN_OPTIONS_H
#define FP8GEMM_TOOLS_FP8_RUN_OPTIONS_H

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::tools {

/// Sizes that are neither compiled in nor given.
constexpr int64_t kDefaultGroups = 4;
constexpr int64_t kDefaultM = 256;
constexpr int64_t kDefaultN = 256;
constexpr int64_t kDefaultK = 1024;

struct Options {
  std::string file;
  std::optional<int64_t> expectedM;
  std::string tuningFile;

  std::optional<int64_t> groups;
  std::optional<int64_t> m;
  std::optional<int64_t> n;
  std::optional<int64_t> k;
  /// The rows of each group, or its K. Drawn at random if empty.
  std::vector<int64_t> groupSizes;

  bool exact = false;
  bool rowMajorScales = false;
  uint64_t seed = 0;
  /// From argument names to .npy files.
  std::map<std::string, std::string> inputs;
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
