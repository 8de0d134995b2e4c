// Reads an artifact's `problem`, and checks its operands' ranks and types.

#include "Parsing.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace fp8gemm::runtime {

constexpr int64_t kMaxAlignment = 1 << 20;

using Arguments = std::vector<Argument>;
using Types = std::initializer_list<Fp8gemmElementType>;
constexpr Types kFp8Types = {FP8GEMM_TYPE_F8E4M3FN, FP8GEMM_TYPE_F8E5M2};
constexpr Types kWideTypes = {FP8GEMM_TYPE_BF16, FP8GEMM_TYPE_F16,
                              FP8GEMM_TYPE_F32};

/// Indexed by EpilogueInput::Kind.
constexpr std::array<const char *, 4> kInputKindNames = {"scalar", "row",
                                                         "column", "element"};

static size_t getRank(const JsonField &field, const Arguments &arguments) {
  return arguments[field.getIndex(arguments.size())].shape.size();
}

static unsigned parsePosition(const JsonField &field,
                              const Arguments &arguments, size_t rank,
                              Types types) {
  unsigned position = field.getIndex(arguments.size());
  const Argument &argument = arguments[position];
  if (argument.shape.size() != rank)
    field.refuse("names '", argument.name, "', whose rank is not ", rank);
  if (std::find(types.begin(), types.end(), argument.type) == types.end())
    field.refuse("names '", argument.name, "', whose type cannot be ",
                 kElementTypeNames[argument.type]);
  return position;
}

static bool parseFlag(const JsonField &field, const char *key) {
  std::optional<JsonField> flag = field.find(key);
  return flag && flag->getBool();
}

/// JSON's own numbers have no infinity.
static double parseNumber(const JsonField &field) {
  std::string text = field.getString();
  double value = 0;
  const char *end = text.data() + text.size();
  auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    field.refuse("must spell a number");
  return value;
}

static std::optional<int64_t> parseBlockExtent(const JsonField &field) {
  if (field.isNull())
    return std::nullopt;
  return field.getInteger(1, INT32_MAX);
}

static ScaledOperand parseOperand(const JsonField &data,
                                  const JsonField &scales,
                                  const JsonField &block,
                                  const Arguments &arguments, size_t rank) {
  std::vector<JsonField> extents = block.getList(2, 2);
  return {parsePosition(data, arguments, rank, kFp8Types),
          parsePosition(scales, arguments, rank, {FP8GEMM_TYPE_F32}),
          parseBlockExtent(extents[0]), parseBlockExtent(extents[1])};
}

static QuantizedResult parseScaling(const JsonField &field,
                                    const ScaledOperand &operand) {
  double minAmax = parseNumber(field["min_amax"]);
  if (std::isnan(minAmax) || minAmax <= 0 || minAmax > 1)
    field["min_amax"].refuse("must be above 0, and at most 1");
  return {operand, minAmax, parseFlag(field, "power_of_two")};
}

static EpilogueInput parseInput(const JsonField &field,
                                const Arguments &arguments,
                                const Problem &problem) {
  using Kind = EpilogueInput::Kind;
  auto kind = field["kind"].getEnum<Kind>(kInputKindNames);
  size_t rank = arguments[problem.d].shape.size() - (kind == Kind::Row);
  if (kind == Kind::Scalar || kind == Kind::Column) {
    rank = kind == Kind::Column;
    rank += problem.grouping != Grouping::None &&
            getRank(field["argument"], arguments) > rank;
  }
  return {parsePosition(field["argument"], arguments, rank, kWideTypes), kind};
}

static void parseEpilogue(const JsonField &field, const Arguments &arguments,
                          Problem &problem) {
  problem.gated = parseFlag(field, "gated");
  for (const JsonField &input : field["inputs"].getList())
    problem.inputs.push_back(parseInput(input, arguments, problem));

  size_t values = problem.countAccumulators() + problem.inputs.size();
  for (const JsonField &entry : field["steps"].getList()) {
    EpilogueStep step{entry["op"].getString(), entry["type"].getString()};
    for (const JsonField &operand : entry["operands"].getList())
      step.operands.push_back(operand.getIndex(values));
    if (std::optional<JsonField> value = entry.find("value"))
      step.value = parseNumber(*value);
    step.approximate = parseFlag(entry, "approximate");
    problem.steps.push_back(std::move(step));
    ++values;
  }
  problem.result = field["result"].getIndex(values);
}

static Problem parseMatmul(const JsonField &field, const Arguments &arguments) {
  Problem problem;
  problem.grouping = field["grouping"].getEnum<Grouping>(
      mlir::fp8gemm::kGroupings, [](const auto &rules) { return rules.name; });
  const auto &rules = getRules(problem.grouping);
  problem.a = parseOperand(field["a"], field["a_scales"], field["a_block"],
                           arguments, rules.aRank);
  problem.b = parseOperand(field["b"], field["b_scales"], field["b_block"],
                           arguments, rules.bRank);
  std::optional<JsonField> scales = field.find("d_scales");
  problem.d = parsePosition(field["d"], arguments, rules.dRank,
                            scales ? kFp8Types : kWideTypes);
  if (scales)
    problem.quantized = parseScaling(
        field,
        {problem.d,
         parsePosition(*scales, arguments, rules.dRank, {FP8GEMM_TYPE_F32}), 1,
         mlir::fp8gemm::kOutputScaleWidth});
  if (problem.grouping != Grouping::None)
    problem.groups =
        parsePosition(field["groups"], arguments, 1, {FP8GEMM_TYPE_I32});

  problem.alignment = field["alignment"].getInteger(1, kMaxAlignment);
  problem.accumulate = field["accumulate"].getBool();
  problem.fastAccum = field["fast_accum"].getBool();
  problem.zeroPadding = field["zero_padding"].getBool();
  if (std::optional<JsonField> epilogue = field.find("epilogue"))
    parseEpilogue(*epilogue, arguments, problem);
  return problem;
}

static QuantizeProblem parseQuantize(const JsonField &field,
                                     const Arguments &arguments) {
  QuantizeProblem problem;
  problem.transpose = parseFlag(field, "transpose");
  if (std::optional<JsonField> gather = field.find("gather"))
    problem.gather = parsePosition(*gather, arguments, 1, {FP8GEMM_TYPE_I32});
  if (std::optional<JsonField> scatter = field.find("scatter"))
    problem.scatter = parsePosition(*scatter, arguments, 2, {FP8GEMM_TYPE_I32});

  bool isBatched = getRank(field["x"], arguments) == 3 && !problem.gather &&
                   !problem.scatter;
  size_t rank = isBatched ? 3 : 2;
  problem.x = parsePosition(field["x"], arguments, rank, kWideTypes);
  problem.result =
      parseScaling(field, parseOperand(field["data"], field["scales"],
                                       field["block"], arguments, rank));
  if (problem.scatter &&
      (problem.gather || problem.transpose || problem.result.blockRows != 1))
    field["scatter"].refuse(
        "needs a block of one row, and excludes gather and transpose");
  return problem;
}

void parseProblem(const JsonField &field, Artifact &artifact) {
  if (field.find("x"))
    artifact.quantize = parseQuantize(field, artifact.arguments);
  else
    artifact.problem = parseMatmul(field, artifact.arguments);
}

} // namespace fp8gemm::runtime
