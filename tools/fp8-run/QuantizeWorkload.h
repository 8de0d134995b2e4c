// The data and the check for a function of one `fp8gemm.quantize`.

#ifndef FP8GEMM_TOOLS_FP8_RUN_QUANTIZEWORKLOAD_H
#define FP8GEMM_TOOLS_FP8_RUN_QUANTIZEWORKLOAD_H

#include "Result.h"
#include "Sizes.h"

namespace fp8gemm::tools {

struct QuantizeWorkload {
  /// Generates whatever `files` does not supply. Destinations are poison.
  QuantizeWorkload(const runtime::Artifact &artifact, const Sizes &sizes,
                   const Options &options, const InputFiles &files);

  /// What the op's definition gives. Nothing in it is approximate.
  Result computeReference() const;
  /// The first thing that is wrong with `result`. Empty if it is right.
  std::string check(const Result &result) const;

  runtime::QuantizeProblem problem;
  /// By position, as they are before the launch.
  std::vector<HostTensor> tensors;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_QUANTIZEWORKLOAD_H
