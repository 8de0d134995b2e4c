// Settles G, M, N and K, and from them the shape and layout of every argument.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_SIZES_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_SIZES_H

#include "Data/InputFiles.h"

namespace fp8gemm::tools {

/// A gated B has 2N rows. A quantisation reads [M,K], and gathers or scatters
/// to N rows; G is the batch size of a rank-3 input, or the columns of
/// `scatter`. An expert layer takes M tokens from K columns to N.
struct Sizes {
  int64_t groups = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  /// Of a layer: the columns between its matmuls, each token's choices, and the
  /// entries of its map.
  int64_t hidden = 0;
  int64_t choices = 1;
  int64_t mapLength = 0;
};

/// An argument, or past those a value between a layer's ops.
const runtime::Argument &getTensor(const runtime::Artifact &artifact,
                                   unsigned position);

/// Takes each size from the artifact, the files or the options, which must
/// agree, or else makes it fit the group sizes, or else uses its default.
Sizes resolveSizes(const runtime::Artifact &artifact,
                   const DataOptions &options, const InputFiles &files);

/// By position. Those that are not in `files` hold poison.
std::vector<HostTensor> allocateTensors(const runtime::Artifact &artifact,
                                        const Sizes &sizes,
                                        const DataOptions &options,
                                        const InputFiles &files);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_SIZES_H
