// Quantisation is exact arithmetic, so every element and scale must be equal.

#include "QuantizeWorkload.h"

#include "Quantizer.h"
#include "Random.h"
#include "common/Diagnostics.h"

#include <iomanip>
#include <numeric>
#include <utility>

namespace fp8gemm::tools {

/// Rows of very different sizes, one of them zero, and some elements that are
/// not finite.
static void generateValues(HostTensor &x, Random random) {
  constexpr int64_t kMaxExponent = 8;
  constexpr uint64_t kOddityRate = 1000;
  x.forEachIndex([&](Index at) {
    int exponent = random.fork(at.row).nextInteger(-kMaxExponent, kMaxExponent);
    Random own = random.fork(at.group).fork(at.row).fork(at.column);
    double value = at.row == 1 ? 0 : std::ldexp(own.nextNormal(), exponent);
    constexpr std::array<double, 3> kOddities = {INFINITY, -INFINITY, NAN};
    uint64_t oddity = own.next() % (kOddityRate * kOddities.size());
    x.set(at, oddity < kOddities.size() ? kOddities[oddity] : value);
  });
}

/// Distinct indices that leave out some of `rows`, and stray past both ends.
static void generateIndices(HostTensor &indices, int64_t rows, Random random) {
  const Index &extent = indices.getExtent();
  int64_t count = std::max(rows, extent.row * extent.column);
  int64_t spare = count / 16 + 1;
  std::vector<int64_t> values(count + 2 * spare);
  std::iota(values.begin(), values.end(), -spare);
  indices.forEachIndex([&](Index at) {
    auto last = static_cast<int64_t>(values.size()) - 1;
    std::swap(values[last], values[random.nextInteger(0, last)]);
    indices.set(at, values.back());
    values.pop_back();
  });
}

QuantizeWorkload::QuantizeWorkload(const runtime::Artifact &artifact,
                                   const Sizes &sizes, const Options &options,
                                   const InputFiles &files)
    : problem(*artifact.quantize),
      tensors(allocateTensors(artifact, sizes, options, files)) {
  Random random(options.seed);
  if (!files.count(problem.x))
    generateValues(tensors[problem.x], random.fork(problem.x));
  if (problem.gather && !files.count(*problem.gather))
    generateIndices(tensors[*problem.gather], sizes.m, random);
  if (problem.scatter && !files.count(*problem.scatter))
    generateIndices(tensors[*problem.scatter], sizes.n, random);
}

Result QuantizeWorkload::computeReference() const {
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
    if (isWritten(at))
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

std::string QuantizeWorkload::check(const Result &result) const {
  Result reference = computeReference();
  std::string failure = compare("scales", tensors[problem.result.scales],
                                reference.scales, result.scales);
  return !failure.empty() ? failure
                          : compare("data", tensors[problem.result.data],
                                    reference.data, result.data);
}

} // namespace fp8gemm::tools
