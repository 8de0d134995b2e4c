// Each operator of a plan's expressions, as a kernel sees its value.

#include "Fixture.h"

namespace fp8gemm::test {
namespace {

struct ExpressionTest : MockGpuTest {
  int64_t evaluate(const char *expression) {
    plan["parameters"][kScalesStride]["value"] = json::parse(expression);
    launch();
    return getParameter<int64_t>(kScalesStride);
  }
};

TEST_F(ExpressionTest, EvaluatesEveryOperator) {
  const json cases = json::parse(R"([
      [["size", 2, 1], 256], [["stride", 2, 0], 131072], [["sms"], 132],
      [["add", 7, 3], 10], [["sub", 3, 7], -4],
      [["mul", 4294967296, 3], 12884901888],
      [["div", 7, 2], 3], [["div", -7, 2], -3],
      [["rem", 7, 4], 3], [["rem", -7, 4], -3],
      [["ceildiv", 7, 2], 4], [["ceildiv", 8, 2], 4], [["ceildiv", 0, 2], 0],
      [["ceildiv", -7, 2], -3], [["ceildiv", -7, -2], 4],
      [["min", 7, -3], -3], [["max", 7, -3], 7],
      [["and", 6, 3], 2], [["or", 6, 3], 7], [["xor", 6, 3], 5],
      [["eq", 1, 1], 1], [["eq", 1, 2], 0], [["ne", 1, 1], 0], [["ne", 1, 2], 1],
      [["lt", 1, 1], 0], [["lt", -1, 1], 1], [["le", 1, 1], 1], [["le", 2, 1], 0],
      [["gt", 1, 1], 0], [["gt", 1, -1], 1], [["ge", 1, 1], 1], [["ge", 1, 2], 0],
      [["select", 2, 5, ["div", 1, 0]], 5], [["select", 0, 5, 6], 6]])");
  for (const json &each : cases)
    EXPECT_EQ(evaluate(each[0].dump().c_str()), each[1]) << each[0];
}

TEST_F(ExpressionTest, RefusesOverflow) {
  for (const char *expression : {R"(["add", 9223372036854775807, 1])",
                                 R"(["sub", -9223372036854775808, 1])",
                                 R"(["mul", 4294967296, 4294967296])",
                                 R"(["div", -9223372036854775808, -1])"})
    EXPECT_ERROR(evaluate(expression), ARGUMENT, "overflow");
}

TEST_F(ExpressionTest, RefusesDivisionByZero) {
  for (const char *expression :
       {R"(["div", 1, 0])", R"(["rem", 1, 0])", R"(["ceildiv", 1, 0])"})
    EXPECT_ERROR(evaluate(expression), ARTIFACT, "divides by zero");
}

} // namespace
} // namespace fp8gemm::test
