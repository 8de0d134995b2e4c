// Gives every argument its shape, its layout and its contents.

#include "Data/Workload.h"

#include "Data/Generate.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Groups.h"

#include <cmath>
#include <numeric>

namespace fp8gemm::tools {

using runtime::Artifact;
using runtime::EpilogueInput;
using runtime::Problem;

std::vector<bool> Workload::findLiveRows(const HostTensor &tensor) const {
  const Index &extent = tensor.getExtent();
  std::vector<bool> live(extent.group * extent.row);
  for (const Segment &segment : segments) {
    int64_t first = extent.group == 1 ? 0 : segment.group * extent.row;
    for (int64_t row = segment.rowBegin; row < segment.rowEnd; ++row)
      live[first + row] = true;
  }
  return live;
}

double Workload::countMultiplyAdds() const {
  double count = 0;
  for (const Segment &segment : segments)
    count += double(segment.rowEnd - segment.rowBegin) * sizes.n *
             problem.countAccumulators() * (segment.kEnd - segment.kBegin);
  return count;
}

Index locateInput(const EpilogueInput &input, Index at) {
  switch (input.kind) {
  case EpilogueInput::Kind::Scalar:
    return {0, 0, at.group};
  case EpilogueInput::Kind::Row:
    return {0, at.group, at.row};
  case EpilogueInput::Kind::Column:
    return {0, at.group, at.column};
  default:
    return at;
  }
}

static void generateInput(Workload &workload, const EpilogueInput &input,
                          bool exact, Random random) {
  using Kind = EpilogueInput::Kind;
  bool byRow = input.kind == Kind::Row || input.kind == Kind::Element;
  bool byColumn = input.kind == Kind::Column || input.kind == Kind::Element;
  HostTensor &tensor = workload.tensors[input.argument];
  for (const Segment &segment : workload.segments) {
    int64_t rowEnd = byRow ? segment.rowEnd : segment.rowBegin + 1;
    for (int64_t row = segment.rowBegin; row < rowEnd; ++row)
      for (int64_t column = 0; column < (byColumn ? workload.sizes.n : 1);
           ++column)
        tensor.set(
            locateInput(input, {segment.group, row, column}),
            drawInput(input.kind == Kind::Scalar, exact,
                      random.fork(segment.group).fork(row).fork(column)));
  }
}

/// Fills the metadata unless a file has, and validates it, and returns it.
static std::vector<int32_t> settleMetadata(const Artifact &artifact,
                                           Workload &workload,
                                           const DataOptions &options,
                                           bool fromFile, Random random) {
  const Problem &problem = workload.problem;
  HostTensor &tensor = workload.tensors[problem.groups];
  std::vector<int32_t> metadata;
  if (fromFile) {
    tensor.forEachIndex([&](Index at) { metadata.push_back(tensor.get(at)); });
  } else {
    metadata = options.groupSizes.empty()
                   ? drawGroups(problem, workload.sizes, random)
                   : encodeGroups(problem, workload.sizes, options.groupSizes);
    tensor.forEachIndex([&](Index at) { tensor.set(at, metadata[at.column]); });
  }

  std::vector<Fp8gemmTensor> views;
  views.reserve(workload.tensors.size());
  for (const HostTensor &argument : workload.tensors)
    views.push_back(argument.getView(nullptr));
  runtime::checkGroups(artifact, views.data(), metadata);
  return metadata;
}

void checkScalesComeWithData(const Artifact &artifact, const Problem &problem,
                             const InputFiles &files) {
  for (const runtime::ScaledOperand &operand : {problem.a, problem.b})
    if (files.count(operand.data) != files.count(operand.scales))
      refuse("'", getTensor(artifact, operand.data).name, "' and '",
             getTensor(artifact, operand.scales).name,
             "' go together; give both by --input, or neither");
}

Workload makeWorkload(const Artifact &artifact, const Sizes &sizes,
                      const DataOptions &options, const InputFiles &files) {
  const Problem &problem = *artifact.problem;
  checkScalesComeWithData(artifact, problem, files);

  bool isGrouped = getRules(problem.grouping).hasMetadata();
  Workload workload;
  workload.problem = problem;
  workload.sizes = sizes;
  if (options.exact)
    workload.dataKind = DataKind::Exact;
  else if (files.size() > (isGrouped ? files.count(problem.groups) : 0))
    workload.dataKind = DataKind::Files;
  std::vector<HostTensor> &tensors = workload.tensors;
  tensors = allocateTensors(artifact, sizes, options, files);

  Random random(options.seed);
  std::vector<int32_t> metadata;
  if (isGrouped)
    metadata =
        settleMetadata(artifact, workload, options, files.count(problem.groups),
                       random.fork(problem.groups));
  workload.segments = getSegments(problem, sizes, metadata);

  int64_t depth = getRaggedSize(problem) == &Sizes::k && sizes.groups != 0
                      ? sizes.k / sizes.groups
                      : sizes.k;
  auto generate = [&](const runtime::ScaledOperand &operand,
                      const std::vector<bool> &liveRows, double gain) {
    if (!files.count(operand.data))
      generateOperand(operand, tensors[operand.data], tensors[operand.scales],
                      liveRows, options.exact, gain, random.fork(operand.data));
  };
  const Index &extentOfB = tensors[problem.b.data].getExtent();
  generate(problem.a, workload.findLiveRows(tensors[problem.a.data]), 1);
  generate(problem.b, std::vector<bool>(extentOfB.group * extentOfB.row, true),
           problem.hasEpilogue() ? getGainForEpilogue(depth, options.exact)
                                 : 1);
  for (const EpilogueInput &input : problem.inputs)
    if (!files.count(input.argument))
      generateInput(workload, input, options.exact,
                    random.fork(input.argument));

  if (problem.accumulate && !files.count(problem.d))
    generateAddend(tensors[problem.d], problem.hasEpilogue() ? 1 : depth,
                   options.exact, random.fork(problem.d));
  return workload;
}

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
  // Some are so small that values saturate.
  if (unsigned position = problem.result.scales;
      problem.givenScales && !files.count(position))
    tensors[position].forEachIndex([&](Index at) {
      tensors[position].set(at, std::exp2(2 * random.nextNormal() - 4));
    });
  if (problem.gather && !files.count(*problem.gather))
    generateIndices(tensors[*problem.gather], sizes.m, random);
  if (problem.scatter && !files.count(*problem.scatter))
    generateIndices(tensors[*problem.scatter], sizes.n, random);
}

} // namespace fp8gemm::tools
