// Bounds through an epilogue hold every value that they should, and few others.

#include "Reference/Epilogue.h"
#include "Data/Random.h"

#include <gmock/gmock.h>

namespace fp8gemm::tools {
namespace {

using runtime::EpilogueStep;

/// The steps start from one total, value 0, and the last is the result.
Expectation apply(const std::vector<EpilogueStep> &steps, double value,
                  double radius) {
  runtime::Problem problem;
  problem.steps = steps;
  problem.result = steps.size();
  std::vector<Expectation> values = {
      {value, Interval::around(value, radius), Interval::around(value)}};
  return Epilogue(problem).apply(values);
}

EpilogueStep constant(double value) {
  return {"arith.constant", "f32", {}, value};
}

TEST(EpilogueTest, BoundsHoldEveryValueInBetween) {
  const std::vector<EpilogueStep> programs[] = {
      {{"math.absf", "f32", {0}}},
      {{"math.log", "f32", {0}}},
      {{"math.log1p", "f32", {0}}},
      {{"math.floor", "f32", {0}}},
      {{"arith.truncf", "bf16", {0}}},
      {constant(1), {"arith.divf", "f32", {1, 0}}},
      {constant(2), {"math.fpowi", "f32", {0, 1}}},
      {{"math.tanh", "f32", {0}}, {"math.fma", "f32", {0, 1, 0}}},
      {constant(0.5),
       {"arith.cmpf ogt", "i1", {0, 1}},
       {"arith.negf", "f32", {0}},
       {"arith.select", "f32", {2, 0, 3}}}};
  Random random(0);
  for (const std::vector<EpilogueStep> &steps : programs)
    for (int trial = 0; trial < 100; ++trial) {
      double centre = 2 * random.nextNormal();
      double radius = std::abs(random.nextNormal());
      Interval bound = apply(steps, centre, radius).bound;
      for (int part = -8; part <= 8; ++part)
        ASSERT_TRUE(
            bound.contains(apply(steps, centre + radius * part / 8, 0).value))
            << steps.back().op << " at " << centre << " within " << radius;
    }
}

TEST(EpilogueTest, ExactStepsLeaveOneValue) {
  Interval bound = apply({constant(1.5),
                          {"math.fma", "f32", {0, 1, 1}},
                          {"arith.maximumf", "f32", {2, 1}}},
                         3, 0)
                       .bound;
  EXPECT_EQ(bound.low, 6);
  EXPECT_EQ(bound.high, 6);
}

TEST(EpilogueTest, AnInexactStepLeavesItsNeighbours) {
  Interval bound = apply({{"arith.truncf", "bf16", {0}}}, -1.001, 0).bound;
  EXPECT_EQ(bound.low, -1 - 0x1p-7);
  EXPECT_EQ(bound.high, -1);
}

TEST(EpilogueTest, OnlyAFlagAllowsTheCoarseInstruction) {
  double coarse = std::tanh(1) * (1 + 0x1p-11);
  EXPECT_FALSE(apply({{"math.tanh", "f32", {0}}}, 1, 0).bound.contains(coarse));
  EXPECT_TRUE(
      apply({{"math.tanh", "f32", {0}, 0, true}}, 1, 0).bound.contains(coarse));
}

TEST(EpilogueTest, AnEqualityInsideTheBoundMayHold) {
  Interval bound =
      apply({constant(0.25), {"arith.cmpf oeq", "i1", {0, 1}}}, 0.3, 0.1).bound;
  EXPECT_EQ(bound.low, 0);
  EXPECT_EQ(bound.high, 1);
}

TEST(EpilogueTest, NanAndOverflowAreAllowedOnlyWhereTheyCanArise) {
  EXPECT_FALSE(apply({{"math.sqrt", "f32", {0}}}, 1, 0.5).bound.mayBeNan);
  EXPECT_TRUE(apply({{"math.sqrt", "f32", {0}}}, 1, 2).bound.mayBeNan);
  EXPECT_FALSE(apply({{"math.sqrt", "f32", {0}}}, -3, 2).bound.contains(0));
  EXPECT_FALSE(
      apply({{"math.exp", "f32", {0}}}, 88, 0).bound.contains(INFINITY));
  EXPECT_TRUE(
      apply({{"math.exp", "f32", {0}}}, 89, 0).bound.contains(INFINITY));
}

TEST(EpilogueTest, RefusesAnOpWithNoReference) {
  EXPECT_THAT([] { apply({{"arith.bitcast", "i32", {0}}}, 0, 0); },
              testing::ThrowsMessage<std::exception>(
                  testing::HasSubstr("no reference for 'arith.bitcast'")));
}

} // namespace
} // namespace fp8gemm::tools
