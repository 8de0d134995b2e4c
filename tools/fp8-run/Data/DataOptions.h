// The options that say what data to run on.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_DATAOPTIONS_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_DATAOPTIONS_H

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
constexpr int64_t kDefaultHidden = 256;

struct DataOptions {
  std::optional<int64_t> groups, m, n, k, hidden;
  /// The rows of each group, or its K. Drawn at random if empty.
  std::vector<int64_t> groupSizes;

  bool exact = false;
  bool rowMajorScales = false;
  uint64_t seed = 0;
  /// From argument names to .npy files.
  std::map<std::string, std::string> inputs;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_DATAOPTIONS_H
