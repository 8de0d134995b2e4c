// Reads an artifact's `problem`, and checks its operands' ranks and types.

#include "Parsing.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace fp8gemm::runtime {

constexpr int64_t kMaxAlignment = 1 << 20;
constexpr int64_t kMaxExperts = 1 << 30;

using Arguments = std::vector<Argument>;
using Types = std::initializer_list<Fp8gemmElementType>;
constexpr Types kFp8Types = {FP8GEMM_TYPE_F8E4M3FN, FP8GEMM_TYPE_F8E5M2};
constexpr Types kWideTypes = {FP8GEMM_TYPE_BF16, FP8GEMM_TYPE_F16,
                              FP8GEMM_TYPE_F32};

constexpr Types kScaleTypes = {FP8GEMM_TYPE_F32, FP8GEMM_TYPE_F8E8M0FNU};
constexpr Types kWordTypes = {FP8GEMM_TYPE_I32};

/// Indexed by EpilogueInput::Kind.
constexpr std::array<const char *, 4> kInputKindNames = {"scalar", "row",
                                                         "column", "element"};

namespace {
/// The ranks of a matmul's operands.
struct Ranks {
  size_t a, b, d, rowInput;
  /// Whether a scalar or a column input may have one for each group.
  bool allowsGroups;
  bool allowsElements = false;
};
} // namespace

constexpr Ranks kDispatchRanks = {2, 3, 3, 2, true};
constexpr Ranks kCombineRanks = {3, 3, 2, 2, true};
/// The data and the scales of two FP8 tensors.
constexpr size_t kMaxLayerValues = 4;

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
          parsePosition(scales, arguments, rank, kScaleTypes),
          parseBlockExtent(extents[0]), parseBlockExtent(extents[1])};
}

static ScaledOperand parseWeights(const JsonField &field,
                                  const Arguments &arguments, size_t rank) {
  std::optional<JsonField> packing = field.find("b_packing");
  if (!packing)
    return parseOperand(field["b"], field["b_scales"], field["b_block"],
                        arguments, rank);
  auto format = packing->getEnum<WeightFormat>(kWeightFormatNames);
  bool isMxfp4 = format == WeightFormat::Mxfp4;
  std::vector<JsonField> extents = field["b_block"].getList(2, 2);
  int64_t widest = mlir::fp8gemm::kPromotionDepth;
  int64_t narrowest = isMxfp4 ? widest : mlir::fp8gemm::packed::kGroupSize;
  return {parsePosition(field["b"], arguments, rank, kWordTypes),
          parsePosition(field["b_scales"], arguments, rank,
                        isMxfp4 ? kWordTypes : kWideTypes),
          extents[0].getInteger(1, 1), extents[1].getInteger(narrowest, widest),
          format};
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
                                const Ranks &ranks) {
  using Kind = EpilogueInput::Kind;
  auto kind = field["kind"].getEnum<Kind>(kInputKindNames);
  if (kind == Kind::Element && !ranks.allowsElements)
    field["kind"].refuse("cannot be 'element' in an expert's matmul");
  size_t rank = kind == Kind::Row ? ranks.rowInput : ranks.d;
  if (kind == Kind::Scalar || kind == Kind::Column) {
    rank = kind == Kind::Column;
    rank += ranks.allowsGroups && getRank(field["argument"], arguments) > rank;
  }
  return {parsePosition(field["argument"], arguments, rank, kWideTypes), kind};
}

static void parseEpilogue(const JsonField &field, const Arguments &arguments,
                          const Ranks &ranks, Problem &problem) {
  problem.gated = parseFlag(field, "gated");
  for (const JsonField &input : field["inputs"].getList())
    problem.inputs.push_back(parseInput(input, arguments, ranks));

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

/// What all kinds of matmul have.
static Problem parseProduct(const JsonField &field, const Arguments &arguments,
                            const Ranks &ranks) {
  Problem problem;
  problem.a = parseOperand(field["a"], field["a_scales"], field["a_block"],
                           arguments, ranks.a);
  problem.b = parseWeights(field, arguments, ranks.b);
  std::optional<JsonField> scales = field.find("d_scales");
  problem.d = parsePosition(field["d"], arguments, ranks.d,
                            scales ? kFp8Types : kWideTypes);
  if (scales)
    problem.quantized = parseScaling(
        field, {problem.d,
                parsePosition(*scales, arguments, ranks.d, {FP8GEMM_TYPE_F32}),
                1, mlir::fp8gemm::kOutputScaleWidth});
  problem.fastAccum = field["fast_accum"].getBool();
  if (std::optional<JsonField> epilogue = field.find("epilogue"))
    parseEpilogue(*epilogue, arguments, ranks, problem);
  return problem;
}

static Problem parseMatmul(const JsonField &field, const Arguments &arguments) {
  auto grouping = field["grouping"].getEnum<Grouping>(
      mlir::fp8gemm::kGroupings, [](const auto &rules) { return rules.name; });
  const auto &rules = getRules(grouping);
  Problem problem =
      parseProduct(field, arguments,
                   {size_t(rules.aRank), size_t(rules.bRank),
                    size_t(rules.dRank), size_t(rules.dRank) - 1,
                    grouping != Grouping::None, /*allowsElements=*/true});
  problem.grouping = grouping;
  if (rules.hasMetadata())
    problem.groups =
        parsePosition(field["groups"], arguments, 1, {FP8GEMM_TYPE_I32});

  problem.alignment = field["alignment"].getInteger(1, kMaxAlignment);
  problem.accumulate = field["accumulate"].getBool();
  problem.zeroPadding = field["zero_padding"].getBool();
  problem.keepTail = parseFlag(field, "keep_tail");
  return problem;
}

static QuantizeProblem parseQuantize(const JsonField &field,
                                     const Arguments &arguments) {
  QuantizeProblem problem;
  problem.transpose = parseFlag(field, "transpose");
  problem.givenScales = parseFlag(field, "given_scales");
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

static void checkLinks(const JsonField &field, const LayerProblem &layer,
                       size_t argumentCount) {
  auto feeds = [](const ScaledOperand &result, const Problem &next) {
    return result.data == next.a.data && result.scales == next.a.scales;
  };
  if (!layer.dispatch && !layer.combine)
    field.refuse("has neither a 'dispatch' nor a 'combine'");
  if (layer.quantize &&
      !(layer.dispatch && feeds(layer.quantize->result, *layer.dispatch) &&
        !layer.quantize->gather && !layer.quantize->scatter &&
        !layer.quantize->transpose && !layer.quantize->givenScales))
    field["quantize"].refuse("must give the A of 'dispatch', row for row");
  if (layer.dispatch && layer.combine &&
      !(layer.dispatch->quantized &&
        feeds(*layer.dispatch->quantized, *layer.combine)))
    field["dispatch"].refuse("must give the A of 'combine'");
  const Problem &last = layer.getLast();
  if (last.d >= argumentCount ||
      (last.quantized &&
       (layer.combine || last.quantized->scales >= argumentCount)))
    field.refuse("must end in an argument, which is not FP8 after 'combine'");
}

static void parseLayer(const JsonField &field, Artifact &artifact) {
  Arguments tensors = artifact.arguments;
  for (const JsonField &entry : field["values"].getList(0, kMaxLayerValues)) {
    Argument &value = artifact.layerValues.emplace_back();
    value.name = concat("value ", artifact.layerValues.size() - 1);
    value.type = entry["type"].getEnum<Fp8gemmElementType>(kElementTypeNames);
    value.shape.resize(entry["rank"].getInteger(0, FP8GEMM_MAX_RANK));
    tensors.push_back(value);
  }

  LayerProblem &layer = artifact.layer.emplace();
  layer.ids = parsePosition(field["ids"], tensors, 2,
                            {FP8GEMM_TYPE_I32, FP8GEMM_TYPE_I64});
  if (std::optional<JsonField> map = field.find("map"))
    layer.map = parsePosition(*map, tensors, 1, {FP8GEMM_TYPE_I32});
  layer.firstExpert = field["first_expert"].getInteger(0, kMaxExperts);
  if (std::optional<JsonField> total = field.find("total_experts"))
    layer.totalExperts = total->getInteger(1, kMaxExperts);
  if (std::optional<JsonField> quantize = field.find("quantize"))
    layer.quantize = parseQuantize(*quantize, tensors);
  if (std::optional<JsonField> dispatch = field.find("dispatch"))
    layer.dispatch = parseProduct(*dispatch, tensors, kDispatchRanks);
  if (std::optional<JsonField> combine = field.find("combine")) {
    layer.combine = parseProduct(*combine, tensors, kCombineRanks);
    if (std::optional<JsonField> weights = combine->find("weights"))
      layer.weights = parsePosition(*weights, tensors, 2, kWideTypes);
    if (std::optional<JsonField> addend = combine->find("addend"))
      layer.addend = parsePosition(*addend, tensors, 2, kWideTypes);
    layer.roundTerms = parseFlag(*combine, "round_terms");
  }
  checkLinks(field, layer, artifact.arguments.size());
}

void parseProblem(const JsonField &field, Artifact &artifact) {
  if (field.find("ids"))
    parseLayer(field, artifact);
  else if (field.find("x"))
    artifact.quantize = parseQuantize(field, artifact.arguments);
  else
    artifact.problem = parseMatmul(field, artifact.arguments);
}

} // namespace fp8gemm::runtime
