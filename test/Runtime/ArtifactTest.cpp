// Damaged artifacts give errors that point at the damage, and never a crash.

#include "fp8gemm/Runtime/Artifact.h"
#include "Fixture.h"

#include <random>

namespace fp8gemm::test {
namespace {

using runtime::parseArtifact;
using ArtifactTest = MockGpuTest;

/// Parses the sample with the value at a JSON pointer replaced.
runtime::Artifact parseWith(const char *pointer, const char *value) {
  json artifact = getSampleArtifact();
  artifact[json::json_pointer(pointer)] = json::parse(value);
  return parseArtifact(artifact.dump());
}

TEST_F(ArtifactTest, ReadsTheSample) {
  runtime::Artifact parsed = parseArtifact(artifact.dump());
  EXPECT_THAT(parsed.arguments[kD].shape,
              testing::ElementsAre(std::nullopt, 256));
  EXPECT_TRUE(parsed.arguments[kD].written);
  EXPECT_EQ(parsed.problem->grouping, runtime::Grouping::Offsets);
  EXPECT_EQ(parsed.problem->b.blockRows, 128);
  EXPECT_EQ(parseWith("/problem/a_block/1", "null").problem->a.blockColumns,
            std::nullopt);
  EXPECT_FALSE(parseWith("/problem", "null").problem);
}

TEST_F(ArtifactTest, HoldsALayersOpsTogether) {
  artifact["arguments"][kGroups]["shape"] = {nullptr, 2};
  artifact["problem"] = json::parse(R"({
    "ids": 4, "first_expert": 0,
    "values": [{"type": "f8E4M3FN", "rank": 3}, {"type": "f32", "rank": 3},
               {"type": "f8E4M3FN", "rank": 2}, {"type": "bf16", "rank": 2}],
    "dispatch": {"a": 0, "a_scales": 1, "b": 2, "b_scales": 3, "d": 6, "d_scales": 7,
                 "a_block": [1, 128], "b_block": [128, 128],
                 "fast_accum": false, "min_amax": "0.5"},
    "combine": {"a": 6, "a_scales": 7, "b": 2, "b_scales": 3, "d": 5,
                "a_block": [1, 128], "b_block": [128, 128], "fast_accum": false}})");
  auto parsePatched = [&](const char *patch) {
    json patched = artifact;
    patched["problem"].merge_patch(json::parse(patch));
    return parseArtifact(patched.dump());
  };
  EXPECT_EQ(parsePatched("{}").layer->getLast().d, kD);
  // clang-format off
  const std::pair<const char *, const char *> damages[] = {
    {R"({"dispatch": null, "combine": null})", "has neither a 'dispatch' nor a 'combine'"},
    {R"({"combine": {"a_scales": 3}})", "dispatch must give the A of 'combine'"},
    {R"({"combine": {"d": 9}})", "must end in an argument"},
    {R"({"combine": {"epilogue": {"inputs": [{"kind": "element"}]}}})", "cannot be 'element'"},
    {R"({"quantize": {"x": 5, "data": 8, "scales": 1, "block": [1, 128], "min_amax": "1"}})",
     "quantize must give the A of 'dispatch'"}};
  // clang-format on
  for (const auto &damage : damages)
    EXPECT_ERROR(parsePatched(damage.first), ARTIFACT, damage.second);
}

TEST_F(ArtifactTest, NamesTheDamagedField) {
  struct Damage {
    const char *pointer;
    const char *value;
    const char *message;
  };
  // clang-format off
  const Damage damages[] = {
    {"", "[]", "the document must be an object"},
    {"/format", R"("elf")", "format must be 'fp8gemm-artifact'"},
    {"/version", "3", "format version 3, but this runtime reads up to 2"},
    {"/target", R"("sm_100a")", "is for sm_100a, but this runtime runs only sm_90a"},
    {"/ptx", "null", "a launch plan with no PTX"},
    {"/name", "null", "the document has no 'name'"},
    {"/name", "3", "name must be a string"},
    {"/arguments", "{}", "arguments must be a list"},
    {"/arguments/1/type", R"("f64")", "arguments[1].type has the unknown value 'f64'"},
    {"/arguments/1/shape", "[1,1,1,1]", "shape has length 4, but takes at most 3"},
    {"/arguments/1/written", "0", "written must be true or false"},
    {"/launches/0/block", "0", "launches[0].block is 0, but must be from 1 to 1024"},
    {"/launches/0/grid", "1.5", "grid must be a 64-bit integer"},
    {"/launches/0/grid", "9223372036854775808", "grid must be a 64-bit integer"},
    {"/launches/0/grid", "[]", "grid has length 0, but needs 1"},
    {"/launches/0/grid", R"(["pow", 1, 2])", "unknown operator 'pow'"},
    {"/launches/0/grid", R"(["add", 1])", "gives 'add' 1 operands instead of 2"},
    {"/launches/0/grid", R"(["size", 6, 0])", "grid[1] is 6, but must be from 0 to 5"},
    {"/launches/0/grid", R"(["size", 0, 2])", "grid[2] is 2, but must be from 0 to 1"},
    {"/launches/0/kernel", R"("mo")", "the PTX has no kernel named 'mo'"},
    {"/launches/0/kernel", R"("moe_other")", "declares 1 parameters, but the plan passes 7"},
    {"/launches/0/parameters/4/kind", R"("i64")", "parameter 4 of kernel 'moe' has 4 bytes, but the plan passes 8"},
    {"/launches/0/parameters/3/argument", "-1", "argument is -1"},
    {"/launches/0/parameters/0/strides", "[1]", "strides has length 1, but needs 2"},
    {"/launches/0/parameters/0/box/0", "257", "box[0] is 257"},
    {"/launches/0/parameters/0/box/1", "24", "24 bytes, not a multiple of 16"},
    {"/launches/0/parameters/0/box/1", "256", "wider than the swizzle"},
    {"/launches/0/parameters/0/swizzle", "16", "must be 0, 32, 64 or 128"},
    {"/launches/0/parameters/6/offset", "-4", "parameters[6].offset is -4"},
    {"/launches/0/parameters/6/offset", "2", "offset is 2, not a multiple of 4"},
    {"/launches/0/parameters/6/offset", "4", "offset needs format version 2"},
    {"/problem/b", "0", "problem.b names 'a', whose rank is not 3"},
    {"/problem/d", "0", "problem.d names 'a', whose type cannot be f8E4M3FN"},
    {"/problem/a_block/0", "0", "a_block[0] is 0"},
    {"/arguments/0/strides", "[1]", "strides has length 1, but needs 2"},
    {"/problem/d_scales", "1", "problem.d names 'd', whose type cannot be bf16"},
    {"/problem/epilogue", R"({"inputs": [], "steps": [], "result": 1})", "result is 1, but must be from 0 to 0"},
    {"/problem/epilogue", R"({"inputs": [{"argument": 1, "kind": "row"}]})", "names 'a_scales', whose rank is not 1"},
    {"/problem/epilogue", R"({"inputs": [], "steps": [{"op": "", "type": "", "operands": [1]}]})", "operands[0] is 1"},
    {"/problem/epilogue", R"({"inputs": [], "steps": [{"op": "", "type": "", "operands": [], "value": "1x"}]})", "value must spell a number"},
    {"/problem", R"({"x": 5, "data": 0, "scales": 1, "block": [1, 128], "min_amax": "nan"})", "min_amax must be above 0"},
    {"/problem/alignment", "0", "alignment is 0"}};
  // clang-format on
  for (const Damage &damage : damages)
    EXPECT_ERROR(parseWith(damage.pointer, damage.value), ARTIFACT,
                 damage.message);
}

TEST_F(ArtifactTest, RefusesEveryTruncation) {
  std::string text = artifact.dump();
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_ERROR(parseArtifact(text.substr(0, size)), ARTIFACT,
                 "not valid JSON");
}

TEST_F(ArtifactTest, RefusesNestingThatWouldExhaustTheStack) {
  constexpr int kDepth = 100000;
  std::string deep;
  for (int level = 0; level < kDepth; ++level)
    deep += R"(["add",1,)";
  deep += "1" + std::string(kDepth, ']');
  plan["grid"] = "here";
  std::string text = artifact.dump();
  text.replace(text.find(R"("here")"), 6, deep);
  EXPECT_ERROR(parseArtifact(text), ARTIFACT, "nested more than 200 deep");
}

TEST_F(ArtifactTest, SurvivesRandomDamage) {
  const json values = json::parse(R"([null, true, -1, 0, 1, 2, 5, 4294967296,
      9223372036854775807, -9223372036854775808, "", "div", "pointer", [], {}])");
  const json leaves = artifact.flatten();
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  int refusals = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    json::json_pointer pointer(
        std::next(leaves.begin(), random() % leaves.size()).key());
    json original = artifact[pointer];
    artifact[pointer] = values[random() % values.size()];
    try {
      launch();
    } catch (const runtime::Error &error) {
      // Any other kind would be an exception that no check foresaw.
      EXPECT_THAT(error.getKind(), testing::AnyOf(FP8GEMM_ERROR_ARTIFACT,
                                                  FP8GEMM_ERROR_ARGUMENT))
          << error.what();
      ++refusals;
    }
    artifact[pointer] = original;
  }
  EXPECT_GT(refusals, kTrials / 2);
  EXPECT_GT(driver.launchCount, 0);
}

} // namespace
} // namespace fp8gemm::test
