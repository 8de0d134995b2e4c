// What sensible group metadata looks like, for each grouping.

#include "fp8gemm/Runtime/Groups.h"

#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Tensor.h"

namespace fp8gemm::runtime {

using mlir::fp8gemm::kKGroupAlignment;
using Values = std::vector<int32_t>;

static void checkContiguous(const std::string &name, const Values &ids,
                            int64_t groupCount, int64_t alignment) {
  for (size_t row = 0; row < ids.size(); ++row) {
    int32_t id = ids[row];
    if (id < -1 || id >= groupCount)
      refuseArgument(name, "gives row ", row, " the group ", id,
                     ", but there are ", groupCount,
                     " groups; use -1 for padding");
    if (id != -1 && row % alignment != 0 && id != ids[row - 1])
      refuseArgument(name, "starts group ", id, " at row ", row,
                     ", which is not a multiple of ", alignment,
                     "; pad the rows before it with -1");
  }
}

static void checkMasked(const std::string &name, const Values &counts,
                        int64_t maxRows) {
  for (size_t group = 0; group < counts.size(); ++group)
    if (counts[group] < 0 || counts[group] > maxRows)
      refuseArgument(name, "gives group ", group, " a count of ", counts[group],
                     " rows, but counts must be from 0 to ", maxRows);
}

static void checkOffsets(const std::string &name, const Values &ends,
                         int64_t rows, int64_t alignment) {
  int64_t previous = 0;
  for (size_t group = 0; group < ends.size(); ++group) {
    int64_t end = ends[group];
    if (end < previous)
      refuseArgument(name, "ends group ", group, " at row ", end,
                     ", before row ", previous,
                     "; pass cumulative end rows, which never decrease");
    // Alignment alone may push an empty group past the last row.
    if (end > rows && end > roundUp(previous, alignment))
      refuseArgument(name, "ends group ", group, " at row ", end,
                     ", but there are only ", rows, " rows");
    previous = end;
  }
}

static void checkKGrouped(const std::string &name, const Values &sizes,
                          int64_t totalK) {
  int64_t sum = 0;
  for (size_t group = 0; group < sizes.size(); ++group) {
    if (sizes[group] < 0 || sizes[group] % kKGroupAlignment != 0)
      refuseArgument(name, "gives group ", group, " a K of ", sizes[group],
                     ", but each must be 0 or a positive multiple of ",
                     kKGroupAlignment, "; pad the group with zeros");
    sum += sizes[group];
  }
  if (sum > totalK)
    refuseArgument(name, "sums to ", sum, ", but the operands' K is only ",
                   totalK);
}

void checkGroups(const Artifact &artifact, const Fp8gemmTensor *arguments,
                 const Values &values) {
  const Problem &problem = *artifact.problem;
  const std::string &name = artifact.arguments[problem.groups].name;
  const int64_t *aSizes = arguments[problem.a.data].sizes;
  const int64_t *bSizes = arguments[problem.b.data].sizes;
  switch (problem.grouping) {
  case Grouping::None:
  case Grouping::Batched:
    return;
  case Grouping::Contiguous:
    return checkContiguous(name, values, bSizes[0], problem.alignment);
  case Grouping::Masked:
    return checkMasked(name, values, aSizes[1]);
  case Grouping::Offsets:
    return checkOffsets(name, values, aSizes[0], problem.alignment);
  case Grouping::KFlat:
  case Grouping::KGrouped:
    return checkKGrouped(name, values, aSizes[1]);
  }
}

} // namespace fp8gemm::runtime
