// Assembles PTX with NVIDIA's ptxas.

#ifndef FP8GEMM_TOOLS_FP8_COMPILE_CUBIN_H
#define FP8GEMM_TOOLS_FP8_COMPILE_CUBIN_H

#include <string>

namespace fp8gemm::tools {

/// ptxas must be on the PATH.
std::string assembleCubin(const std::string &ptx, const std::string &target);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_COMPILE_CUBIN_H
