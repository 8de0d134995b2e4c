// An expert layer, or one of its matmuls, with all its data.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_LAYER_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_LAYER_H

#include "Data/Workload.h"

namespace fp8gemm::tools {

/// As a `Workload`, it is the layer's last matmul, and its segments are the
/// rows of D that are written. Its tensors go on past the arguments, with what
/// passes between the ops, which is poison.
struct LayerWorkload : Workload {
  /// Generates whatever `files` does not supply. What belongs to a choice of no
  /// local expert is left as poison.
  LayerWorkload(const runtime::Artifact &artifact, const Sizes &sizes,
                const DataOptions &options, const InputFiles &files);

  /// Which matrix of B a choice takes, if any.
  std::optional<int64_t> getExpert(int64_t token, int64_t choice) const {
    return findExpert(tensors[layer.ids].getInteger({0, token, choice}));
  }
  std::optional<int64_t> findExpert(int64_t id) const;
  /// How many choices each local expert has.
  Shape countChoices() const;
  double countLayerMultiplyAdds() const;

  runtime::LayerProblem layer;
};

/// The multiply-adds that one choice of a local expert takes.
double countMultiplyAddsOfChoice(const runtime::LayerProblem &layer,
                                 const Sizes &sizes);

/// The element of `input` that goes with a column of one choice.
Index locateInput(const runtime::EpilogueInput &input, int64_t expert,
                  Index at);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_LAYER_H
