// What an expert layer should give, one token at a time.

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_LAYERREFERENCE_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_LAYERREFERENCE_H

#include "Data/Layer.h"
#include "Reference/Reference.h"

namespace fp8gemm::tools {

class LayerReference {
public:
  explicit LayerReference(const LayerWorkload &workload);
  LayerReference(const LayerReference &) = delete;
  LayerReference &operator=(const LayerReference &) = delete;

  using Row = std::vector<Expectation>;
  /// What `dispatch_matmul`'s epilogue gives for a choice of a local expert.
  Row dispatch(int64_t token, int64_t choice) const;
  /// The layer's result, before it is rounded.
  Row combine(int64_t token) const;

private:
  Row getTerm(int64_t token, int64_t choice) const;
  /// `multiply` gives the accumulator for a row of the chosen matrix of B.
  template <typename Multiply>
  Row computeRow(const runtime::Problem &problem, const Reference &reference,
                 int64_t token, int64_t choice, Multiply multiply) const;

  const LayerWorkload &workload;
  /// What the layer's `quantize` gives.
  Result quantized;
  std::optional<Reference> ofDispatch, ofCombine;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_LAYERREFERENCE_H
