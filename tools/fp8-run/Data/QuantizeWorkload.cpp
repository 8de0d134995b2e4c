// Generates the inputs of a quantisation.

#include "Data/Workload.h"

#include <numeric>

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
                                   const Sizes &sizes,
                                   const DataOptions &options,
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

} // namespace fp8gemm::tools
