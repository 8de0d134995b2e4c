// The arguments that `--input` names.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_INPUTFILES_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_INPUTFILES_H

#include "Data/DataOptions.h"
#include "Data/Npy.h"
#include "fp8gemm/Runtime/Artifact.h"

#include <map>

namespace fp8gemm::tools {

/// By position.
using InputFiles = std::map<unsigned, NpyArray>;

/// Throws unless each names an argument, and has its rank.
InputFiles readInputFiles(const runtime::Artifact &artifact,
                          const DataOptions &options);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_INPUTFILES_H
