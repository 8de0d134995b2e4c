// Whole files in and out. The path "-" is standard input or output.

#ifndef FP8GEMM_TOOLS_COMMON_FILES_H
#define FP8GEMM_TOOLS_COMMON_FILES_H

#include <string>
#include <string_view>

namespace fp8gemm::tools {

std::string readFile(const std::string &path);
void writeFile(const std::string &path, std::string_view contents);

/// The name that diagnostics give an input.
inline const char *getSourceName(const std::string &path) {
  return path == "-" ? "<stdin>" : path.c_str();
}

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_COMMON_FILES_H
