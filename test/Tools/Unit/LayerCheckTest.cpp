// The check of an expert layer passes a right result, though it cannot see the
// hidden values, and fails one in which a single token went wrong.

#include "Check/Check.h"
#include "Reference/Quantizer.h"

#include <gmock/gmock.h>

namespace fp8gemm::tools {
namespace {

using testing::HasSubstr;

constexpr int64_t kTokens = 12, kChoices = 8, kExperts = 10;
constexpr int64_t kK = 128, kHidden = 512, kN = 96, kBlock = 128;
/// The token that a fault strikes, and which of its choices.
constexpr int64_t kVictim = 5, kChoice = 3;

enum class Fault : uint8_t { None, Expert, Token, Weight, MissingTerm };

/// Each expert is B2 (relu(B1 x) squared).
struct LayerCheckTest : testing::TestWithParam<std::tuple<bool, bool>> {
  // clang-format off
  enum Position : uint8_t {
    kA, kAScales, kB1, kB1Scales, kB2, kB2Scales, kIds, kWeights, kD, kH, kHScales
  };
  // clang-format on

  LayerCheckTest() {
    using Sizes = std::vector<std::optional<int64_t>>;
    for (size_t rank : {2, 3, 3}) {
      artifact.arguments.push_back({"", FP8GEMM_TYPE_F8E4M3FN, Sizes(rank)});
      artifact.arguments.push_back({"", FP8GEMM_TYPE_F32, Sizes(rank)});
    }
    for (auto type : {FP8GEMM_TYPE_I64, FP8GEMM_TYPE_F32, FP8GEMM_TYPE_BF16})
      artifact.arguments.push_back({"", type, Sizes(2)});
    artifact.layerValues = {{"", FP8GEMM_TYPE_F8E4M3FN, Sizes(3)},
                            {"", FP8GEMM_TYPE_F32, Sizes(3)}};

    runtime::LayerProblem &layer = artifact.layer.emplace();
    layer.ids = kIds;
    layer.weights = kWeights;
    layer.firstExpert = 1;
    runtime::Problem &first = layer.dispatch.emplace();
    first.a = {kA, kAScales, 1, kBlock};
    first.b = {kB1, kB1Scales, kBlock, kBlock};
    first.d = kH;
    first.quantized = {
        {kH, kHScales, 1, kBlock}, 1e-4, std::get<1>(GetParam())};
    first.steps = {{"arith.constant", "f32"},
                   {"arith.maxnumf", "f32", {0, 1}},
                   {"arith.mulf", "f32", {2, 2}}};
    first.result = 3;
    runtime::Problem &second = layer.combine.emplace();
    second.a = *first.quantized;
    second.b = {kB2, kB2Scales, kBlock, kBlock};
    second.d = kD;
    options.exact = std::get<0>(GetParam());
  }

  static double getWeight(const LayerWorkload &workload, unsigned b, Index at) {
    return workload.tensors[b].get(at) *
           workload.tensors[b + 1].get(
               {at.group, at.row / kBlock, at.column / kBlock});
  }

  /// As a kernel has them: from totals that are a little off, and then rounded.
  std::vector<double> getHidden(const LayerWorkload &workload, int64_t token,
                                int64_t expert) const {
    const std::vector<HostTensor> &in = workload.tensors;
    Random noise = Random(token).fork(expert);
    std::vector<double> hidden;
    for (int64_t column = 0; column < kHidden; ++column) {
      double total = 0;
      for (int64_t k = 0; k < kK; ++k)
        total += in[kA].get({0, token, k}) * in[kAScales].get({0, token, 0}) *
                 getWeight(workload, kB1, {expert, column, k});
      total += options.exact ? 0 : 3e-4 * noise.nextNormal();
      hidden.push_back(std::pow(std::max(total, 0.0), 2));
    }
    Quantizer quantizer{*workload.layer.dispatch->quantized,
                        FloatFormat::get(FP8GEMM_TYPE_F8E4M3FN)};
    for (auto block = hidden.begin(); block != hidden.end(); block += kBlock) {
      double scale =
          quantizer.getScale(*std::max_element(block, block + kBlock));
      std::for_each(block, block + kBlock, [&](double &value) {
        value = quantizer.quantize(value, scale) * scale;
      });
    }
    return hidden;
  }

  /// Plays the kernels, for one token.
  void compute(const LayerWorkload &workload, int64_t token, Fault fault,
               HostTensor &d) const {
    std::vector<double> sums(kN);
    for (int64_t choice = 0; choice < kChoices; ++choice) {
      auto has = [&](Fault kind) { return fault == kind && choice == kChoice; };
      std::optional<int64_t> expert = workload.getExpert(token, choice);
      if (!expert || has(Fault::MissingTerm))
        continue;
      expert = (*expert + has(Fault::Expert)) % kExperts;
      double weight =
          has(Fault::Weight)
              ? 1 + workload.tensors[kWeights].get({0, token, choice})
              : workload.tensors[kWeights].get({0, token, choice});
      std::vector<double> hidden =
          getHidden(workload, token + has(Fault::Token), *expert);
      for (int64_t column = 0; column < kN; ++column)
        for (int64_t k = 0; k < kHidden; ++k)
          sums[column] += weight * hidden[k] *
                          getWeight(workload, kB2, {*expert, column, k});
    }
    for (int64_t column = 0; column < kN; ++column)
      d.set({0, token, column}, sums[column]);
  }

  runtime::Artifact artifact;
  DataOptions options;
};

TEST_P(LayerCheckTest, FindsOneWrongChoiceAmongEight) {
  LayerWorkload workload(
      artifact, {kExperts, kTokens, kN, kK, kHidden, kChoices}, options, {});
  ASSERT_TRUE(workload.getExpert(kVictim, kChoice));
  Result result = {workload.tensors[kD]};
  for (int64_t token = 0; token < kTokens; ++token)
    compute(workload, token, Fault::None, result.data);
  Verdict verdict = checkResult(workload, result);
  EXPECT_EQ(verdict.failure, "");
  EXPECT_EQ(verdict.checkedRows, kTokens);

  // Only the victim is checked from here on, for speed.
  workload.segments = {{0, kVictim, kVictim + 1, 0, kK}};
  result = {workload.tensors[kD]};
  compute(workload, kVictim, Fault::None, result.data);
  EXPECT_EQ(checkResult(workload, result).failure, "");
  for (Fault fault :
       {Fault::Expert, Fault::Token, Fault::Weight, Fault::MissingTerm}) {
    compute(workload, kVictim, fault, result.data);
    EXPECT_THAT(checkResult(workload, result).failure,
                testing::AnyOf(HasSubstr("the error of token 5 is"),
                               HasSubstr("elements are wrong; D[5,")))
        << static_cast<int>(fault);
  }
}

INSTANTIATE_TEST_SUITE_P(ExactAndPowerOfTwo, LayerCheckTest,
                         testing::Combine(testing::Bool(), testing::Bool()));

} // namespace
} // namespace fp8gemm::tools
