// Reads an artifact from JSON, trusting none of it.

#include "fp8gemm/Runtime/Artifact.h"

#include "Parsing.h"
#include "fp8gemm/Runtime/Device.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <climits>

namespace fp8gemm::runtime {

constexpr int64_t kFormatVersion = 2;
constexpr const char *kTarget = "sm_90a";

// What the driver's interface can express. The compiler's target description
// holds the chip's own, tighter limits.
constexpr int64_t kMaxBoxExtent = 256;
constexpr int64_t kMaxBlockSize = 1024;
constexpr int64_t kMaxClusterSize = 16;
constexpr int64_t kMaxSharedBytes = 1 << 20;

/// Indexed by Parameter::Kind.
constexpr std::array<const char *, 5> kParameterKindNames = {
    "i32", "i64", "pointer", "workspace", "tensor_map"};

static void checkHeader(const JsonField &root) {
  if (root["format"].getString() != "fp8gemm-artifact")
    root["format"].refuse("must be 'fp8gemm-artifact'");
  if (int64_t version = root["version"].getInteger(1); version > kFormatVersion)
    fail(FP8GEMM_ERROR_ARTIFACT, "the artifact has format version ", version,
         ", but this runtime reads up to ", kFormatVersion,
         "; upgrade fp8gemm, or compile again");
  if (std::string target = root["target"].getString(); target != kTarget)
    fail(FP8GEMM_ERROR_ARTIFACT, "the artifact is for ", target,
         ", but this runtime runs only ", kTarget);
  if (!root.find("ptx"))
    fail(FP8GEMM_ERROR_ARTIFACT,
         "this is a launch plan with no PTX; compile with --emit=artifact");
}

static Argument parseArgument(const JsonField &field,
                              const std::vector<Argument> &earlier) {
  Argument argument;
  argument.name = field["name"].getString();
  argument.type = field["type"].getEnum<Fp8gemmElementType>(kElementTypeNames);
  for (const JsonField &size : field["shape"].getList(0, FP8GEMM_MAX_RANK))
    argument.shape.push_back(size.isNull() ? std::nullopt
                                           : std::optional(size.getInteger(0)));
  argument.written = field["written"].getBool();
  size_t rank = argument.shape.size();
  if (std::optional<JsonField> strides = field.find("strides"))
    for (const JsonField &stride : strides->getList(rank, rank))
      argument.strides.push_back(
          stride.isNull() ? std::nullopt : std::optional(stride.getInteger()));
  if (std::optional<JsonField> contiguous = field.find("contiguous"))
    argument.contiguous = contiguous->getBool();
  if (std::optional<JsonField> sizes = field.find("sizes")) {
    argument.sizes.emplace();
    for (const JsonField &size : sizes->getList(rank, rank))
      argument.sizes->push_back(parseExpression(size, earlier));
  }
  return argument;
}

static std::string decodeBase64(const JsonField &field) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr unsigned kDigitBits = 6;
  std::array<int, UCHAR_MAX + 1> values;
  for (size_t digit = 0; digit < values.size(); ++digit)
    values[digit] = static_cast<int>(kDigits.find(static_cast<char>(digit)));
  std::string text = field.getString(), bytes;
  text.erase(text.find_last_not_of('=') + 1);
  uint32_t bits = 0, count = 0;
  for (unsigned char digit : text) {
    if (values[digit] < 0)
      field.refuse("is not in Base64");
    bits = bits << kDigitBits | values[digit];
    count += kDigitBits;
    if (count < CHAR_BIT)
      continue;
    count -= CHAR_BIT;
    bytes.push_back(static_cast<char>(bits >> count));
  }
  return bytes;
}

static Intermediate parseIntermediate(const JsonField &field,
                                      const std::vector<Argument> &arguments) {
  Intermediate result;
  result.name = field["name"].getString();
  result.type = field["type"].getEnum<Fp8gemmElementType>(kElementTypeNames);
  for (const JsonField &size : field["sizes"].getList(0, FP8GEMM_MAX_RANK))
    result.sizes.push_back(parseExpression(size, arguments));
  size_t rank = result.sizes.size();
  for (const JsonField &stride : field["strides"].getList(rank, rank))
    result.strides.push_back(parseExpression(stride, arguments));
  if (std::optional<JsonField> data = field.find("data"))
    result.data = decodeBase64(*data);
  return result;
}

/// All that a position can name: the arguments, and then the intermediates.
static std::vector<Argument> listTensors(const Artifact &artifact) {
  std::vector<Argument> tensors = artifact.arguments;
  for (const Intermediate &intermediate : artifact.intermediates) {
    tensors.push_back({intermediate.name, intermediate.type, {}});
    tensors.back().shape.resize(intermediate.sizes.size());
  }
  return tensors;
}

static TensorMapPlan parseTensorMap(const JsonField &field,
                                    const std::vector<Argument> &arguments,
                                    Fp8gemmElementType type) {
  TensorMapPlan map;
  map.offset = parseExpression(field["offset"], arguments);
  for (const JsonField &size :
       field["sizes"].getList(1, TensorMapSpec::kMaxRank))
    map.sizes.push_back(parseExpression(size, arguments));
  size_t rank = map.sizes.size();
  for (const JsonField &stride : field["strides"].getList(rank, rank))
    map.strides.push_back(parseExpression(stride, arguments));
  for (const JsonField &extent : field["box"].getList(rank, rank))
    map.box.push_back(extent.getInteger(1, kMaxBoxExtent));

  int64_t swizzle = field["swizzle"].getInteger();
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128)
    field["swizzle"].refuse("must be 0, 32, 64 or 128");
  map.swizzleBytes = swizzle;
  if (std::optional<JsonField> ahead = field.find("fetches_ahead"))
    map.fetchesAhead = ahead->getBool();

  int64_t rowBytes = map.box.back() * getElementBytes(type);
  if (rowBytes % kTmaAlignment != 0)
    field["box"].refuse("has rows of ", rowBytes, " bytes, not a multiple of ",
                        kTmaAlignment);
  if (swizzle != 0 && rowBytes > swizzle)
    field["box"].refuse("has rows of ", rowBytes,
                        " bytes, wider than the swizzle");
  return map;
}

static uint32_t parseWorkspaceOffset(const JsonField &field, int64_t version) {
  int64_t offset = field.getInteger(0, INT32_MAX);
  if (offset % kCounterBytes != 0)
    field.refuse("is ", offset, ", not a multiple of ", kCounterBytes);
  // A runtime that reads only version 1 would ignore it.
  if (offset != 0 && version < 2)
    field.refuse("needs format version 2");
  return offset;
}

static uint32_t parseAlignment(const JsonField &field) {
  int64_t alignment = field.getInteger(1, kTmaAlignment);
  if (kTmaAlignment % alignment != 0)
    field.refuse("is ", alignment, ", not a power of two");
  return alignment;
}

static Parameter parseParameter(const JsonField &field,
                                const std::vector<Argument> &arguments,
                                int64_t version) {
  using Kind = Parameter::Kind;
  Parameter parameter;
  parameter.kind = field["kind"].getEnum<Kind>(kParameterKindNames);
  if (parameter.kind == Kind::I32 || parameter.kind == Kind::I64)
    parameter.value = parseExpression(field["value"], arguments);
  if (parameter.kind == Kind::Pointer || parameter.kind == Kind::TensorMap)
    parameter.argument = field["argument"].getIndex(arguments.size());
  if (parameter.kind == Kind::TensorMap)
    parameter.map =
        parseTensorMap(field, arguments, arguments[parameter.argument].type);
  if (parameter.kind == Kind::Workspace)
    if (std::optional<JsonField> offset = field.find("offset"))
      parameter.offset = parseWorkspaceOffset(*offset, version);
  if (parameter.kind == Kind::Pointer) {
    if (std::optional<JsonField> alignment = field.find("alignment"))
      parameter.alignment = parseAlignment(*alignment);
    if (std::optional<JsonField> offset = field.find("offset"))
      parameter.value = parseExpression(*offset, arguments);
  }
  return parameter;
}

/// Notes what a call would otherwise have to search the parameters for.
static void summarizeParameters(Launch &launch, size_t argumentCount) {
  using Kind = Parameter::Kind;
  std::vector<unsigned> &named = launch.intermediates;
  for (const Parameter &parameter : launch.parameters) {
    launch.lastCounterOffset =
        std::max(launch.lastCounterOffset, parameter.offset);
    if ((parameter.kind != Kind::Pointer &&
         parameter.kind != Kind::TensorMap) ||
        parameter.argument < argumentCount)
      continue;
    unsigned index = parameter.argument - argumentCount;
    if (std::find(named.begin(), named.end(), index) == named.end())
      named.push_back(index);
  }
}

static Launch parseLaunch(const JsonField &field,
                          const std::vector<Argument> &arguments,
                          int64_t version) {
  Launch launch;
  launch.when = parseExpression(field["when"], arguments);
  launch.kernel = field["kernel"].getString();
  launch.grid = parseExpression(field["grid"], arguments);
  launch.block = field["block"].getInteger(1, kMaxBlockSize);
  launch.cluster = field["cluster"].getInteger(1, kMaxClusterSize);
  launch.sharedBytes = field["shared_bytes"].getInteger(0, kMaxSharedBytes);
  launch.schedule = field["schedule"].getString();
  for (const JsonField &parameter :
       field["parameters"].getList(0, kMaxParameters))
    launch.parameters.push_back(parseParameter(parameter, arguments, version));
  if (std::optional<JsonField> dependent = field.find("dependent"))
    launch.dependent = dependent->getBool();
  return launch;
}

Artifact parseArtifact(std::string_view text) {
  auto document = nlohmann::json::parse(text, /*cb=*/nullptr,
                                        /*allow_exceptions=*/false);
  if (document.is_discarded())
    refuseArtifact("it is not valid JSON, and may have been cut short");
  JsonField root(document);
  checkHeader(root);

  Artifact artifact;
  artifact.name = root["name"].getString();
  artifact.ptx = root["ptx"].getString();

  std::vector<Argument> &arguments = artifact.arguments;
  for (const JsonField &field : root["arguments"].getList(0, kMaxArguments))
    arguments.push_back(parseArgument(field, arguments));
  int64_t version = root["version"].getInteger();
  if (std::optional<JsonField> list = root.find("intermediates")) {
    for (const JsonField &field : list->getList(0, kMaxIntermediates))
      artifact.intermediates.push_back(parseIntermediate(field, arguments));
    if (!artifact.intermediates.empty() && version < 2)
      list->refuse("needs format version 2");
  }

  std::vector<Argument> tensors = listTensors(artifact);
  for (const JsonField &field : root["requirements"].getList())
    artifact.requirements.push_back({parseExpression(field["check"], tensors),
                                     field["message"].getString()});

  JsonField workspace = root["workspace"];
  artifact.workspaceBytes = parseExpression(workspace["bytes"], tensors);
  artifact.zeroedWorkspaceBytes =
      parseExpression(workspace["zeroed_bytes"], tensors);

  for (const JsonField &field : root["launches"].getList()) {
    Launch &launch =
        artifact.launches.emplace_back(parseLaunch(field, tensors, version));
    summarizeParameters(launch, arguments.size());
    checkKernelSignature(launch, artifact.ptx);
  }
  if (std::optional<JsonField> problem = root.find("problem"))
    parseProblem(*problem, artifact);
  return artifact;
}

} // namespace fp8gemm::runtime
