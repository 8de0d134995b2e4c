// Gives every argument its shape, its layout and its contents.

#include "Workload.h"

#include "Generate.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Groups.h"

namespace fp8gemm::tools {

using runtime::Artifact;
using runtime::Grouping;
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
             (segment.kEnd - segment.kBegin);
  return count;
}

static std::vector<HostTensor> allocateTensors(const Artifact &artifact,
                                               const Sizes &sizes,
                                               const Options &options) {
  std::vector<HostTensor> tensors;
  for (const Shape &shape : getShapes(artifact, sizes)) {
    unsigned position = tensors.size();
    // Kernels read a column of per-row scales at a time.
    bool byColumns = false;
    for (const Problem::Operand &operand :
         {artifact.problem->a, artifact.problem->b})
      byColumns |= position == operand.scales && operand.blockRows == 1;
    tensors.emplace_back(artifact.arguments[position].type, shape,
                         byColumns && !options.rowMajorScales
                             ? HostTensor::Order::ColumnMajor
                             : HostTensor::Order::RowMajor);
  }
  return tensors;
}

/// Fills the metadata unless a file has, and returns it once it has passed the
/// runtime's checking mode.
static std::vector<int32_t> settleMetadata(const Artifact &artifact,
                                           Workload &workload,
                                           const Options &options,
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

Workload makeWorkload(const Artifact &artifact, const Sizes &sizes,
                      const Options &options, const InputFiles &files) {
  const Problem &problem = *artifact.problem;
  for (const Problem::Operand &operand : {problem.a, problem.b})
    if (files.count(operand.data) != files.count(operand.scales))
      refuse("'", artifact.arguments[operand.data].name, "' and '",
             artifact.arguments[operand.scales].name,
             "' go together; give both by --input, or neither");

  Workload workload;
  workload.problem = problem;
  workload.sizes = sizes;
  if (options.exact)
    workload.dataKind = DataKind::Exact;
  else if (files.count(problem.a.data) || files.count(problem.b.data))
    workload.dataKind = DataKind::Files;
  std::vector<HostTensor> &tensors = workload.tensors;
  tensors = allocateTensors(artifact, sizes, options);
  for (const auto &[position, file] : files)
    file.copyTo(tensors[position]);

  Random random(options.seed);
  std::vector<int32_t> metadata;
  if (problem.grouping != Grouping::None)
    metadata =
        settleMetadata(artifact, workload, options, files.count(problem.groups),
                       random.fork(problem.groups));
  workload.segments = getSegments(problem, sizes, metadata);

  auto generate = [&](const Problem::Operand &operand,
                      const std::vector<bool> &liveRows) {
    if (!files.count(operand.data))
      generateOperand(operand, tensors[operand.data], tensors[operand.scales],
                      liveRows, options.exact, random.fork(operand.data));
  };
  const Index &extentOfB = tensors[problem.b.data].getExtent();
  generate(problem.a, workload.findLiveRows(tensors[problem.a.data]));
  generate(problem.b, std::vector<bool>(extentOfB.group * extentOfB.row, true));

  if (problem.accumulate && !files.count(problem.d)) {
    int64_t depth = problem.grouping == Grouping::KGrouped && sizes.groups != 0
                        ? sizes.k / sizes.groups
                        : sizes.k;
    generateAddend(tensors[problem.d], depth, options.exact,
                   random.fork(problem.d));
  }
  return workload;
}

} // namespace fp8gemm::tools
