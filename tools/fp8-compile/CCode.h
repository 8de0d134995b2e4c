// An artifact as C, for programs that link the runtime and no compiler.

#ifndef FP8GEMM_TOOLS_FP8_COMPILE_CCODE_H
#define FP8GEMM_TOOLS_FP8_COMPILE_CCODE_H

#include <string>

namespace fp8gemm::tools {

struct CCode {
  std::string header;
  std::string source;
};

/// The source includes the header as `headerName`. Symbols start with `prefix`,
/// or if that is empty with the function's name.
CCode translateToC(const std::string &artifact, const std::string &headerName,
                   const std::string &prefix);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_COMPILE_CCODE_H
