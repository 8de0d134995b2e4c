// The metadata that fp8-run writes for each grouping.

#include "Data/Routing.h"

#include <gmock/gmock.h>

namespace fp8gemm::tools {
namespace {

using runtime::Grouping;
using testing::ElementsAre;

runtime::Problem makeProblem(Grouping grouping, int64_t alignment = 1) {
  runtime::Problem problem;
  problem.grouping = grouping;
  problem.alignment = alignment;
  return problem;
}

TEST(RoutingTest, EncodesGivenSizes) {
  Sizes sizes = {3, 7, 8, 512};
  EXPECT_THAT(
      encodeGroups(makeProblem(Grouping::Contiguous, 4), sizes, {3, 0, 2}),
      ElementsAre(0, 0, 0, -1, 2, 2, -1));
  EXPECT_THAT(encodeGroups(makeProblem(Grouping::Offsets), sizes, {3, 0, 2}),
              ElementsAre(3, 3, 5));
  EXPECT_THAT(encodeGroups(makeProblem(Grouping::Offsets, 4), sizes, {3, 0, 2}),
              ElementsAre(3, 4, 6));
  EXPECT_THAT(encodeGroups(makeProblem(Grouping::Masked), sizes, {7, 0, 2}),
              ElementsAre(7, 0, 2));
}

TEST(RoutingTest, DrawnGroupsFitAndLeaveOneEmpty) {
  for (const runtime::Problem &problem :
       {makeProblem(Grouping::Contiguous, 128), makeProblem(Grouping::Offsets),
        makeProblem(Grouping::Offsets, 64), makeProblem(Grouping::Masked)})
    for (int64_t m : {1, 127, 129, 300, 5000})
      for (uint64_t seed = 0; seed < 20; ++seed) {
        Sizes sizes = {5, m, 8, 512};
        int liveGroups = 0;
        for (const Segment &segment : getSegments(
                 problem, sizes, drawGroups(problem, sizes, Random(seed)))) {
          EXPECT_LE(segment.rowEnd, m);
          if (segment.rowEnd == segment.rowBegin)
            continue;
          EXPECT_EQ(segment.rowBegin % problem.alignment, 0);
          ++liveGroups;
        }
        EXPECT_GE(liveGroups, m == 5000 ? 4 : 1);
        EXPECT_LE(liveGroups, 4);
      }
}

} // namespace
} // namespace fp8gemm::tools
