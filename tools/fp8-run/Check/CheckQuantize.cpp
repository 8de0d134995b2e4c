// Quantisation is exact arithmetic, so every element and scale must be equal.

#include "Check/Check.h"
#include "Reference/Reference.h"
#include "common/Diagnostics.h"

#include <cmath>
#include <iomanip>

namespace fp8gemm::tools {

static std::string compare(const char *name, const HostTensor &before,
                           const HostTensor &expected,
                           const HostTensor &actual) {
  if (std::string stray = actual.describeStrayWrite(name); !stray.empty())
    return stray;
  std::string failure;
  actual.forEachIndex([&](Index at) {
    // Any NaN will do, but the poison is one too.
    auto isNewNan = [&](const HostTensor &tensor) {
      return std::isnan(tensor.get(at)) &&
             tensor.getBits(at) != before.getBits(at);
    };
    if (failure.empty() && actual.getBits(at) != expected.getBits(at) &&
        !(isNewNan(actual) && isNewNan(expected)))
      failure = concat(actual.describe(name, at), ", not ",
                       std::setprecision(9), expected.get(at));
  });
  return failure;
}

static bool hasNoNumber(const HostTensor &tensor) {
  const Index &extent = tensor.getExtent();
  int64_t size = extent.group * extent.row * extent.column;
  return size != 0 && countNonFinite(tensor) == size;
}

std::string checkResult(const QuantizeWorkload &workload,
                        const Result &result) {
  const runtime::ScaledOperand &at = workload.problem.result;
  if (hasNoNumber(workload.tensors[workload.problem.x]))
    return "every input is NaN or infinite, so nothing was checked";
  Result reference = computeReference(workload.problem, workload.tensors);
  if (hasNoNumber(dequantize(at, reference)))
    return "every result is NaN or infinite, in the reference too, so nothing "
           "was checked; look for overflow or NaNs in the input and scales";

  std::string failure = compare("scales", workload.tensors[at.scales],
                                reference.scales, result.scales);
  return !failure.empty() ? failure
                          : compare("data", workload.tensors[at.data],
                                    reference.data, result.data);
}

} // namespace fp8gemm::tools
