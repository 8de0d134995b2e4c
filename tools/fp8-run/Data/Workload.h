// A matmul or a quantisation with all its data, ready to run and to check.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_WORKLOAD_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_WORKLOAD_H

#include "Data/Routing.h"

namespace fp8gemm::tools {

/// Where the numbers came from, which decides how strict the check can be.
enum class DataKind : uint8_t { Normal, Exact, Files };

struct Workload {
  runtime::Problem problem;
  Sizes sizes;
  DataKind dataKind = DataKind::Normal;
  /// By position, as they are before the launch.
  std::vector<HostTensor> tensors;
  std::vector<Segment> segments;

  /// One flag for each row of `tensor`, which is A, D or D's scales, in
  /// row-major order.
  std::vector<bool> findLiveRows(const HostTensor &tensor) const;
  /// The multiply-adds that the live rows need.
  double countMultiplyAdds() const;
};

/// The element of `input` that goes with the element `at` of D.
Index locateInput(const runtime::EpilogueInput &input, Index at);

/// Throws if `files` has an operand without its scales, or the reverse.
void checkScalesComeWithData(const runtime::Artifact &artifact,
                             const runtime::Problem &problem,
                             const InputFiles &files);

/// Generates whatever `files` does not supply. The destination, and whatever
/// only padding rows would read, are left as poison.
Workload makeWorkload(const runtime::Artifact &artifact, const Sizes &sizes,
                      const DataOptions &options, const InputFiles &files);

struct QuantizeWorkload {
  /// Generates whatever `files` does not supply. Destinations are poison.
  QuantizeWorkload(const runtime::Artifact &artifact, const Sizes &sizes,
                   const DataOptions &options, const InputFiles &files);

  runtime::QuantizeProblem problem;
  /// By position, as they are before the launch.
  std::vector<HostTensor> tensors;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_WORKLOAD_H
