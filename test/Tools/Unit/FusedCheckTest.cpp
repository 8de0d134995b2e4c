// The check of a gated matmul passes a right result, and fails each kind of
// wrong one, in BF16 and in FP8.

#include "Check/Check.h"
#include "Data/FloatFormat.h"

#include <gmock/gmock.h>

namespace fp8gemm::tools {
namespace {

using testing::HasSubstr;

constexpr int64_t kM = 12, kN = 130, kK = 128;

/// D = gate * tanh(gate) * up + bias.
struct FusedCheckTest : testing::Test {
  enum Position : uint8_t { kA, kAScales, kB, kBScales, kBias, kD, kDScales };

  FusedCheckTest() {
    add(FP8GEMM_TYPE_F8E4M3FN, 2);
    add(FP8GEMM_TYPE_F32, 2);
    add(FP8GEMM_TYPE_F8E4M3FN, 2);
    add(FP8GEMM_TYPE_F32, 2);
    add(FP8GEMM_TYPE_F16, 1);
    add(FP8GEMM_TYPE_BF16, 2);
    problem.a = {kA, kAScales, 1, 128};
    problem.b = {kB, kBScales, 128, 128};
    problem.d = kD;
    problem.gated = true;
    problem.inputs = {{kBias, runtime::EpilogueInput::Kind::Column}};
    problem.steps = {{"math.tanh", "f32", {0}},
                     {"arith.mulf", "f32", {0, 3}},
                     {"arith.extf", "f32", {2}},
                     {"math.fma", "f32", {4, 1, 5}}};
    problem.result = 6;
  }

  void add(Fp8gemmElementType type, size_t rank) {
    artifact.arguments.push_back(
        {"", type, std::vector<std::optional<int64_t>>(rank), false});
  }

  void useFp8() {
    artifact.arguments[kD].type = FP8GEMM_TYPE_F8E4M3FN;
    add(FP8GEMM_TYPE_F32, 2);
    problem.quantized = {{kD, kDScales, 1, 128}, 1e-4, false};
  }

  double getTotal(int64_t row, int64_t column) const {
    const std::vector<HostTensor> &in = workload.tensors;
    double sum = 0;
    for (int64_t k = 0; k < kK; ++k)
      sum += in[kA].get({0, row, k}) * in[kB].get({0, column, k});
    return sum * in[kAScales].get({0, row, 0}) *
           in[kBScales].get({0, column / 128, 0});
  }

  /// Plays the kernel. Its totals are too large by `error`, and its scales by
  /// `slack`.
  void compute(double error = 0, float slack = 1) {
    workload = makeWorkload(artifact, {1, kM, kN, kK}, options, {});
    HostTensor values(FP8GEMM_TYPE_F32, {kM, kN});
    values.forEachIndex([&](Index at) {
      double gate = getTotal(at.row, at.column) * (1 + error);
      double up = getTotal(at.row, kN + at.column) * (1 + error);
      if (swapsHalves)
        std::swap(gate, up);
      values.set(at,
                 gate * std::tanh(gate) * up + workload.tensors[kBias].get(at));
    });
    result.data = workload.tensors[kD];
    if (!problem.quantized)
      return values.forEachIndex(
          [&](Index at) { result.data.set(at, values.get(at)); });

    result.scales = workload.tensors[kDScales];
    result.scales.forEachIndex([&](Index block) {
      int64_t end = std::min(kN, block.column * 128 + 128);
      float amax = 0;
      for (int64_t n = block.column * 128; n < end; ++n)
        amax = std::max<float>(amax, std::abs(values.get({0, block.row, n})));
      result.scales.set(block, amax / 448 * slack);
      for (int64_t n = block.column * 128; n < end; ++n)
        result.data.set({0, block.row, n}, values.get({0, block.row, n}) /
                                               result.scales.get(block));
    });
  }

  std::string getFailure() const {
    return checkResult(workload, result).failure;
  }

  runtime::Artifact artifact;
  runtime::Problem &problem = artifact.problem.emplace();
  DataOptions options;
  Workload workload;
  Result result;
  bool swapsHalves = false;
};

TEST_F(FusedCheckTest, TotalsAreWhereActivationsBend) {
  for (bool exact : {false, true}) {
    options.exact = exact;
    compute();
    double squares = 0;
    for (int64_t n = 0; n < 2 * kN; ++n)
      squares += std::pow(getTotal(n % kM, n), 2);
    EXPECT_NEAR(std::log2(std::sqrt(squares / (2 * kN))), 1, 1.5);
  }
}

TEST_F(FusedCheckTest, PassesTheTensorCoresError) {
  compute(-1.2e-4);
  EXPECT_EQ(getFailure(), "");
  useFp8();
  compute(-1.2e-4);
  EXPECT_EQ(getFailure(), "");
}

TEST_F(FusedCheckTest, FailsSwappedHalves) {
  swapsHalves = true;
  compute();
  EXPECT_THAT(getFailure(), HasSubstr("elements are wrong"));
}

TEST_F(FusedCheckTest, FailsASmallErrorEverywhere) {
  compute(2e-3);
  EXPECT_EQ(getFailure(), "the typical error is over its limit");
  useFp8();
  compute(6e-3);
  EXPECT_EQ(getFailure(), "the typical error is over its limit");
}

TEST_F(FusedCheckTest, ExactDataFailsOneStepOfFp8) {
  options.exact = true;
  useFp8();
  compute();
  EXPECT_EQ(getFailure(), "");
  result.data.setBits({0, 3, 5}, result.data.getBits({0, 3, 5}) ^ 1);
  EXPECT_THAT(getFailure(), HasSubstr("1 of 1560 elements are wrong; D[3, 5]"));
}

TEST_F(FusedCheckTest, FailsAScaleThatWastesRange) {
  useFp8();
  compute(0, 1.5);
  EXPECT_THAT(getFailure(), HasSubstr("D's scale[0, 0] is"));
}

TEST_F(FusedCheckTest, FailsAScaleThatIsNoPowerOfTwo) {
  useFp8();
  compute();
  workload.problem.quantized->powerOfTwo = true;
  EXPECT_THAT(getFailure(), HasSubstr("not a power of two"));
}

TEST_F(FusedCheckTest, FailsAWriteOutsideTheScales) {
  useFp8();
  compute();
  result.scales.set({0, 0, 2}, 1);
  EXPECT_THAT(getFailure(), HasSubstr("the kernel wrote outside D's scale"));
}

} // namespace
} // namespace fp8gemm::tools
