// The definition of `fp8gemm.quantize`, element by element.

#include "Reference/Quantizer.h"
#include "Reference/Reference.h"
#include "common/Diagnostics.h"

#include <utility>

namespace fp8gemm::tools {

Result computeReference(const runtime::QuantizeProblem &problem,
                        const std::vector<HostTensor> &tensors) {
  const HostTensor &x = tensors[problem.x];
  Result reference = {tensors[problem.result.data],
                      tensors[problem.result.scales]};
  const Index &extent = reference.data.getExtent();

  // Each row of a scatter's result is a row of x, or is not written.
  std::vector<std::optional<int64_t>> sources;
  if (problem.scatter) {
    sources.resize(extent.row);
    const HostTensor &scatter = tensors[*problem.scatter];
    scatter.forEachIndex([&](Index at) {
      auto row = static_cast<int64_t>(scatter.get(at));
      if (row >= 0 && row < extent.row && std::exchange(sources[row], at.row))
        refuse("the scatter names row ", row, " twice");
    });
  }
  auto isWritten = [&](Index at) {
    return !problem.scatter || sources[at.row];
  };
  auto read = [&](Index at) {
    if (problem.transpose)
      std::swap(at.row, at.column);
    if (problem.gather)
      at.row = tensors[*problem.gather].get({0, 0, at.row});
    if (problem.scatter)
      at.row = *sources[at.row];
    return at.row >= 0 && at.row < x.getExtent().row ? x.get(at) : 0;
  };

  HostTensor amax(FP8GEMM_TYPE_F32, reference.scales.getShape());
  amax.forEachIndex([&](Index at) { amax.set(at, 0); });
  reference.data.forEachIndex([&](Index at) {
    Index block = locateScale(problem.result, at);
    if (double value = isWritten(at) ? read(at) : 0; std::isfinite(value))
      amax.set(block, std::max(amax.get(block), std::abs(value)));
  });
  Quantizer quantizer{problem.result,
                      FloatFormat::get(reference.data.getType())};
  amax.forEachIndex([&](Index at) {
    if (isWritten(at) && !problem.givenScales)
      reference.scales.set(at, quantizer.getScale(amax.get(at)));
  });
  reference.data.forEachIndex([&](Index at) {
    if (!isWritten(at))
      return;
    double value = read(at);
    double scale = reference.scales.get(locateScale(problem.result, at));
    reference.data.set(
        at, std::isfinite(value) ? quantizer.quantize(value, scale) : NAN);
  });
  return reference;
}

} // namespace fp8gemm::tools
