// Data for a function whose artifact does not say what it computes.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_ANYFUNCTION_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_ANYFUNCTION_H

#include "Data/InputFiles.h"

namespace fp8gemm::tools {

/// By position. What no file gives is drawn: normal numbers, or zeros if they
/// are integers. Each dynamic size of such an argument is M.
std::vector<HostTensor> makeArguments(const runtime::Artifact &artifact,
                                      const DataOptions &options,
                                      const InputFiles &files);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_ANYFUNCTION_H
