// Assembles PTX with whichever of NVIDIA's assemblers is at hand.

#ifndef FP8GEMM_TOOLS_FP8_COMPILE_CUBIN_H
#define FP8GEMM_TOOLS_FP8_COMPILE_CUBIN_H

#include <string>

namespace fp8gemm::tools {

/// Uses ptxas if it is on the PATH, and the CUDA driver otherwise.
std::string assembleCubin(const std::string &ptx, const std::string &target);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_COMPILE_CUBIN_H
