// Group metadata: drawing it, writing it, and reading back what it means.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_ROUTING_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_ROUTING_H

#include "Data/Random.h"
#include "Data/Sizes.h"

namespace fp8gemm::tools {

/// Rows of D that come from one matrix of B and one range of K. `group` indexes
/// whichever of A, B and D have rank 3.
struct Segment {
  int64_t group = 0;
  int64_t rowBegin = 0;
  int64_t rowEnd = 0;
  int64_t kBegin = 0;
  int64_t kEnd = 0;
};

/// The size that groups divide among them: M or K.
int64_t Sizes::*getRaggedSize(const runtime::Problem &problem);

/// The least value of that size that holds groups of these sizes.
int64_t getExtentOfGroups(const runtime::Problem &problem,
                          const std::vector<int64_t> &groupSizes);

/// Metadata for groups of the given sizes, in order.
std::vector<int32_t> encodeGroups(const runtime::Problem &problem,
                                  const Sizes &sizes,
                                  const std::vector<int64_t> &groupSizes);

/// Metadata for uneven groups, with some padding and, among three or more, one
/// empty group.
std::vector<int32_t> drawGroups(const runtime::Problem &problem,
                                const Sizes &sizes, Random random);

/// The live rows under sensible metadata, which is empty if there are no
/// groups.
std::vector<Segment> getSegments(const runtime::Problem &problem,
                                 const Sizes &sizes,
                                 const std::vector<int32_t> &metadata);

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_ROUTING_H
