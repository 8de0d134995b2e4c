// fp8-run's check passes a right result, and fails each kind of wrong one.

#include "Check/Check.h"
#include "Reference/Reference.h"

#include <gmock/gmock.h>

namespace fp8gemm::tools {
namespace {

using testing::HasSubstr;

/// An offsets matmul whose groups are rows [0, 20) and [20, 50) of 56.
struct CheckTest : testing::Test {
  enum Position : uint8_t { kA, kAScales, kB, kBScales, kGroups, kD };

  CheckTest() {
    auto add = [&](const char *name, Fp8gemmElementType type, size_t rank) {
      artifact.arguments.push_back(
          {name, type, std::vector<std::optional<int64_t>>(rank), false});
    };
    add("a", FP8GEMM_TYPE_F8E4M3FN, 2);
    add("a_scales", FP8GEMM_TYPE_F32, 2);
    add("b", FP8GEMM_TYPE_F8E5M2, 3);
    add("b_scales", FP8GEMM_TYPE_F32, 3);
    add("groups", FP8GEMM_TYPE_I32, 1);
    add("d", FP8GEMM_TYPE_BF16, 2);
    problem.a = {kA, kAScales, 1, 128};
    problem.b = {kB, kBScales, 128, 128};
    problem.d = kD;
    problem.groups = kGroups;
    problem.grouping = runtime::Grouping::Offsets;
    options.groupSizes = {20, 30};
  }

  /// Generates the data, and computes `result` with loops of the test's own.
  void compute() {
    workload = makeWorkload(artifact, {2, 56, 130, 200}, options, {});
    const std::vector<HostTensor> &in = workload.tensors;
    result = in[kD];
    result.forEachIndex([&](Index at) {
      if (at.row >= 50)
        return;
      int64_t group = at.row >= 20;
      double sum = problem.accumulate ? result.get(at) : 0;
      for (int64_t k = 0; k < 200; ++k)
        sum += in[kA].get({0, at.row, k}) * in[kB].get({group, at.column, k}) *
               in[kAScales].get({0, at.row, k / 128}) *
               in[kBScales].get({group, at.column / 128, k / 128});
      result.set(at, sum);
    });
  }

  std::string getFailure() const {
    return checkResult(workload, {result}).failure;
  }

  runtime::Artifact artifact;
  runtime::Problem &problem = artifact.problem.emplace();
  DataOptions options;
  Workload workload;
  HostTensor result;
};

TEST_F(CheckTest, DataIsQuantisedAndPaddingIsPoison) {
  compute();
  const std::vector<HostTensor> &in = workload.tensors;
  double largest = 0;
  double squares = 0;
  for (int64_t k = 0; k < 128; ++k) {
    largest = std::max(largest, std::abs(in[kA].get({0, 7, k})));
    squares += std::pow(in[kA].get({0, 7, k}) * in[kAScales].get({0, 7, 0}), 2);
  }
  EXPECT_EQ(largest, 448);
  EXPECT_NEAR(squares / 128, 1, 0.4);
  for (size_t position : {kA, kAScales})
    EXPECT_TRUE(std::isnan(in[position].get({0, 50, 0})));
  EXPECT_EQ(in[kA].getView(nullptr).strides[0], 208);
}

TEST_F(CheckTest, RefusesAnArgumentWithNoPart) {
  artifact.arguments.push_back({"extra", FP8GEMM_TYPE_F32, {1}, false});
  EXPECT_THAT([&] { compute(); },
              testing::ThrowsMessage<std::exception>(
                  HasSubstr("argument 'extra' has no part in the matmul")));
}

TEST_F(CheckTest, PassesTheRightResult) {
  compute();
  Verdict verdict = checkResult(workload, {result});
  EXPECT_EQ(verdict.failure, "");
  EXPECT_EQ(verdict.checkedRows, 50);
  EXPECT_NEAR(verdict.relativeError, 1.66e-3, 1e-4);
  EXPECT_EQ(verdict.relativeErrorLimit, 2e-3);
}

TEST_F(CheckTest, FailsOneWrongElement) {
  compute();
  result.set({0, 33, 129}, result.get({0, 33, 129}) + 1);
  EXPECT_LT(checkResult(workload, {result}).relativeError, 2e-3);
  EXPECT_THAT(getFailure(),
              HasSubstr("1 of 6500 elements are wrong; D[33, 129] is"));
}

TEST_F(CheckTest, FailsASmallErrorEverywhere) {
  artifact.arguments[kD].type = FP8GEMM_TYPE_F32;
  compute();
  result.forEachIndex([&](Index at) {
    if (at.row < 50)
      result.set(at, result.get(at) * 1.0003);
  });
  EXPECT_EQ(getFailure(), "the relative error is over its limit");
}

TEST_F(CheckTest, ExactDataFailsTheLastBit) {
  options.exact = true;
  artifact.arguments[kD].type = FP8GEMM_TYPE_F32;
  compute();
  EXPECT_EQ(getFailure(), "");
  result.setBits({0, 2, 3}, result.getBits({0, 2, 3}) ^ 1);
  EXPECT_THAT(getFailure(), HasSubstr("1 of 6500 elements are wrong; D[2, 3]"));
}

TEST_F(CheckTest, FailsAMissingAddend) {
  compute();
  HostTensor product = result;
  problem.accumulate = true;
  compute();
  EXPECT_EQ(getFailure(), "");
  result.set({0, 0, 0}, product.get({0, 0, 0}));
  EXPECT_THAT(getFailure(), HasSubstr("D[0, 0] is"));
}

TEST_F(CheckTest, PaddingKeepsItsValueOrBecomesZero) {
  compute();
  result.forEachIndex([&](Index at) {
    if (at.row >= 50)
      result.set(at, 0);
  });
  EXPECT_EQ(getFailure(), "D[50, 0] is 0, but padding must keep its value");
  workload.problem.zeroPadding = true;
  EXPECT_EQ(getFailure(), "");
  result.set({0, 55, 1}, NAN);
  EXPECT_EQ(getFailure(), "D[55, 1] is nan, but padding must become zero");
}

TEST_F(CheckTest, FailsWritesOutsideTheTensor) {
  compute();
  // Before the first row, after a row's last column, and after the last row.
  const std::pair<Index, const char *> strays[] = {
      {{0, 0, -1}, "-2"}, {{0, 0, 130}, "260"}, {{0, 56, 0}, "15232"}};
  HostTensor right = result;
  for (const auto &[at, offset] : strays) {
    result = right;
    result.set(at, 0);
    EXPECT_EQ(getFailure(),
              std::string("the kernel wrote outside D, at byte offset ") +
                  offset);
  }
}

TEST_F(CheckTest, ASampleHasEachGroupsEdgesAndSeesUnwrittenRows) {
  compute();
  Verdict verdict = checkResult(workload, {result}, /*budget=*/0);
  EXPECT_EQ(verdict.checkedRows, 4);
  EXPECT_EQ(verdict.liveRows, 50);
  result.set({0, 5, 5}, NAN);
  EXPECT_THAT(checkResult(workload, {result}, 0).failure,
              HasSubstr("D[5, 5] is nan: it was never written"));
  result.set({0, 19, 0}, 1000);
  EXPECT_THAT(checkResult(workload, {result}, 0).failure,
              HasSubstr("D[19, 0] is 1000, not"));
}

TEST_F(CheckTest, ASampleSeesNansThatWereAddedToOtherRows) {
  problem.accumulate = true;
  compute();
  result.set({0, 5, 5}, NAN);
  EXPECT_THAT(checkResult(workload, {result}, /*budget=*/0).failure,
              HasSubstr("D[5, 5] is nan"));
}

TEST_F(CheckTest, FastAccumIsHeldToTheTensorCore) {
  compute();
  workload.problem.fastAccum = true;
  // Beside 2^13, a product of 1 survives and one of 1/2 is dropped.
  EXPECT_EQ(
      Reference(workload).multiply({{64, 1, 0.5}, 2}, {{128, 1, 1}, 3}).value,
      (8192 + 1) * 6);
}

} // namespace
} // namespace fp8gemm::tools
