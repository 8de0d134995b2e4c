// Writes and reads each grouping's metadata, as a caller would.

#include "Data/Routing.h"

#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <numeric>

namespace fp8gemm::tools {

using mlir::fp8gemm::kKGroupAlignment;
using mlir::fp8gemm::RaggedSize;
using runtime::ceilDiv;
using runtime::Grouping;
using runtime::Problem;
using runtime::roundUp;

int64_t Sizes::*getRaggedSize(const Problem &problem) {
  switch (getRules(problem.grouping).ragged) {
  case RaggedSize::K:
    return &Sizes::k;
  case RaggedSize::M:
  case RaggedSize::None:
    break;
  }
  return &Sizes::m;
}

int64_t getExtentOfGroups(const Problem &problem,
                          const std::vector<int64_t> &groupSizes) {
  int64_t extent = 0;
  for (int64_t size : groupSizes)
    switch (problem.grouping) {
    case Grouping::None:
    case Grouping::Batched:
    case Grouping::Masked:
      extent = std::max(extent, size);
      break;
    case Grouping::KFlat:
    case Grouping::KGrouped:
      extent += size;
      break;
    case Grouping::Contiguous:
    case Grouping::Offsets:
      extent = size == 0 ? extent : roundUp(extent, problem.alignment) + size;
    }
  return extent;
}

std::vector<int32_t> encodeGroups(const Problem &problem, const Sizes &sizes,
                                  const std::vector<int64_t> &groupSizes) {
  int64_t Sizes::*ragged = getRaggedSize(problem);
  if (int64_t needed = getExtentOfGroups(problem, groupSizes);
      needed > sizes.*ragged)
    refuse("these groups need ", ragged == &Sizes::k ? "K = " : "M = ", needed,
           ", but it is ", sizes.*ragged);
  switch (problem.grouping) {
  case Grouping::None:
  case Grouping::Batched:
  case Grouping::Masked:
  case Grouping::KFlat:
  case Grouping::KGrouped:
    return {groupSizes.begin(), groupSizes.end()};
  case Grouping::Contiguous:
  case Grouping::Offsets:
    break;
  }

  std::vector<int32_t> ids(sizes.m, -1), ends;
  int64_t end = 0;
  for (int64_t size : groupSizes) {
    int64_t begin = std::min(roundUp(end, problem.alignment), sizes.m);
    end = begin + size;
    std::fill(ids.begin() + begin, ids.begin() + end, ends.size());
    ends.push_back(end);
  }
  return problem.grouping == Grouping::Contiguous ? ids : ends;
}

/// Splits `total` in proportion to `weights`.
static std::vector<int64_t> split(int64_t total,
                                  const std::vector<int64_t> &weights) {
  int64_t sum = std::accumulate(weights.begin(), weights.end(), int64_t(0));
  std::vector<int64_t> parts;
  for (int64_t weight : weights) {
    parts.push_back(weight == 0 ? 0 : total * weight / sum);
    total -= parts.back();
    sum -= weight;
  }
  return parts;
}

/// Sizes for groups that follow each other along M.
static std::vector<int64_t> drawRowCounts(int64_t rows, int64_t alignment,
                                          const std::vector<int64_t> &weights,
                                          Random &random) {
  // With no alignment to leave padding between groups, leave some at the end.
  if (alignment == 1)
    return split(rows - rows / 16, weights);
  std::vector<int64_t> counts = split(ceilDiv(rows, alignment), weights);
  for (int64_t &count : counts) {
    int64_t room = count * alignment;
    if (count != 0)
      count = std::min(room - random.nextInteger(0, alignment - 1), rows);
    rows -= room;
  }
  return counts;
}

std::vector<int32_t> drawGroups(const Problem &problem, const Sizes &sizes,
                                Random random) {
  constexpr int64_t kMinWeight = 70;
  constexpr int64_t kMaxWeight = 130;
  std::vector<int64_t> weights(sizes.groups);
  for (int64_t &weight : weights)
    weight = random.nextInteger(kMinWeight, kMaxWeight);
  if (sizes.groups >= 3)
    weights[random.nextInteger(0, sizes.groups - 1)] = 0;

  std::vector<int64_t> groupSizes;
  switch (problem.grouping) {
  case Grouping::None:
  case Grouping::Batched:
    break;
  case Grouping::Masked:
    for (int64_t weight : weights)
      groupSizes.push_back(ceilDiv(sizes.m * weight, kMaxWeight));
    break;
  case Grouping::KFlat:
  case Grouping::KGrouped:
    for (int64_t blocks : split(sizes.k / kKGroupAlignment, weights))
      groupSizes.push_back(blocks * kKGroupAlignment);
    break;
  case Grouping::Contiguous:
  case Grouping::Offsets:
    groupSizes = drawRowCounts(sizes.m, problem.alignment, weights, random);
  }
  std::vector<int32_t> metadata = encodeGroups(problem, sizes, groupSizes);

  // Contiguous groups may come in any order.
  if (problem.grouping == Grouping::Contiguous) {
    std::vector<int32_t> order(sizes.groups);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t last = sizes.groups - 1; last > 0; --last)
      std::swap(order[last], order[random.nextInteger(0, last)]);
    for (int32_t &id : metadata)
      id = id == -1 ? -1 : order[id];
  }
  return metadata;
}

std::vector<Segment> getSegments(const Problem &problem, const Sizes &sizes,
                                 const std::vector<int32_t> &metadata) {
  std::vector<Segment> segments;
  if (!getRules(problem.grouping).hasMetadata())
    for (int64_t group = 0; group < sizes.groups; ++group)
      segments.push_back({group, 0, sizes.m, 0, sizes.k});

  int64_t end = 0;
  for (int64_t index = 0; index < int64_t(metadata.size()); ++index) {
    int64_t value = metadata[index];
    switch (problem.grouping) {
    case Grouping::None:
    case Grouping::Batched:
    case Grouping::Masked:
      segments.push_back({index, 0, value, 0, sizes.k});
      break;
    case Grouping::KFlat:
    case Grouping::KGrouped:
      segments.push_back({index, 0, sizes.m, end, end + value});
      end += value;
      break;
    case Grouping::Offsets:
      segments.push_back({index,
                          std::min(roundUp(end, problem.alignment), value),
                          value, 0, sizes.k});
      end = value;
      break;
    case Grouping::Contiguous:
      if (value == -1)
        break;
      if (index == 0 || value != metadata[index - 1])
        segments.push_back({value, index, index, 0, sizes.k});
      ++segments.back().rowEnd;
    }
  }
  return segments;
}

} // namespace fp8gemm::tools
