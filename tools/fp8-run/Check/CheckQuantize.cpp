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

std::string checkResult(const QuantizeWorkload &workload,
                        const Result &result) {
  const runtime::ScaledOperand &at = workload.problem.result;
  const HostTensor &x = workload.tensors[workload.problem.x];
  bool isEmpty = true, hasNumber = false;
  x.forEachIndex([&](Index index) {
    isEmpty = false;
    hasNumber |= std::isfinite(x.get(index));
  });
  if (!isEmpty && !hasNumber)
    return "every input is NaN or infinite, so nothing was checked";

  Result reference = computeReference(workload.problem, workload.tensors);
  std::string failure = compare("scales", workload.tensors[at.scales],
                                reference.scales, result.scales);
  return !failure.empty() ? failure
                          : compare("data", workload.tensors[at.data],
                                    reference.data, result.data);
}

} // namespace fp8gemm::tools
