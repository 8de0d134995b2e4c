// fp8-run: compiles a function, runs it, checks it and, on a GPU, times it.

#include "Data/AnyFunction.h"
#include "Report.h"
#include "common/Diagnostics.h"
#include "common/Files.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include <iomanip>

using namespace fp8gemm;
using namespace fp8gemm::tools;

static std::string describeTarget(const ChosenDevice &device) {
  const char *chip = mlir::fp8gemm::chip::kName;
  if (!device.isGpu)
    return chip;
  return runtime::concat(
      chip, ",sm_count=", fp8gemmDeviceGetSmCount(device.handle.get()),
      ",bandwidth=", fp8gemmDeviceGetBandwidth(device.handle.get()));
}

/// The file itself if it is an artifact, or else what it compiles to.
static std::string loadArtifact(const Options &options) {
  std::string text = readFile(options.file);
  size_t first = text.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && text[first] == '{') {
    if (options.expectedM || !options.tuningFile.empty())
      refuse("an artifact has its schedules already; give --expected-m and "
             "--tuning-file with MLIR");
    return text;
  }
  std::string target = describeTarget(chooseDevice(options));
  Fp8gemmCompileOptions compileOptions{};
  compileOptions.target = target.c_str();
  compileOptions.sourceName = getSourceName(options.file);
  compileOptions.expectedM = options.expectedM.value_or(options.m.value_or(0));
  compileOptions.smLimit = options.sms;
  compileOptions.tuningFile = options.tuningFile.c_str();
  return createString(
      fp8gemmCompileWithFlags, text.data(), text.size(), &compileOptions,
      FP8GEMM_COMPILE_PRINT_WARNINGS |
          (options.ignoreRounding ? FP8GEMM_COMPILE_IGNORE_ROUNDING : 0));
}

/// However few rows a group has, WGMMA multiplies this many.
constexpr double kMinRows = mlir::fp8gemm::chip::kMmaRows;

static double countEmulatedWork(const runtime::Problem &problem,
                                const Sizes &sizes) {
  double rows = sizes.m;
  if (getRules(problem.grouping).aRank == 3)
    rows *= sizes.groups;
  if (getRaggedSize(problem) == &Sizes::m)
    rows = std::max(rows, kMinRows * std::min<double>(rows, sizes.groups));
  return rows * sizes.n * sizes.k * problem.countAccumulators();
}

static double countEmulatedWork(const runtime::LayerProblem &layer,
                                const Sizes &sizes) {
  double rows = double(sizes.m) * sizes.choices;
  return std::max(rows, kMinRows * std::min<double>(rows, sizes.groups)) *
         countMultiplyAddsOfChoice(layer, sizes);
}

/// Someone who did not ask for the emulator does not expect a long wait.
static void checkEmulatorIsQuick(double work) {
  // A minute or two.
  constexpr double kMaxMultiplyAdds = 8e9;
  if (work > kMaxMultiplyAdds)
    refuse("the kernel compiled, but its ", std::setprecision(2), work,
           " multiply-adds are too many for the emulator; use a Hopper GPU or "
           "smaller sizes, or insist with --device=emulator");
}

/// Launches, checks that the inputs have survived, and saves the result if that
/// is asked for.
static Result launch(const Runner &runner, const runtime::Artifact &artifact,
                     unsigned data, const runtime::ScaledOperand *scaled,
                     const Options &options) {
  runner.launch();
  for (unsigned position = 0; position < artifact.arguments.size();
       ++position) {
    bool isResult = position == data || (scaled && position == scaled->scales);
    if (!isResult && !options.skipCheck && runner.hasChanged(position))
      runtime::fail(FP8GEMM_ERROR_DEVICE, "the kernel wrote in or beside '",
                    artifact.arguments[position].name,
                    "', which it should only read");
  }
  Result result = {runner.download(data)};
  if (scaled)
    result.scales = runner.download(scaled->scales);
  if (!options.output.empty())
    writeFile(options.output,
              formatNpy(scaled ? dequantize(*scaled, result) : result.data));
  if (options.skipCheck)
    reportSkippedCheck();
  return result;
}

static int runMatmul(const std::string &text, const runtime::Artifact &artifact,
                     const InputFiles &files, const Sizes &sizes,
                     const Options &options) {
  const runtime::Problem &problem = *artifact.problem;
  ChosenDevice device = chooseDevice(options);
  reportProblem(artifact, sizes);
  reportDevice(device, options);
  if (!device.whyNoGpu.empty())
    checkEmulatorIsQuick(countEmulatedWork(problem, sizes));

  Workload workload = makeWorkload(artifact, sizes, options, files);
  reportInputs(artifact, files);
  reportGroups(workload);
  Runner runner(device.handle.get(), text, workload.tensors,
                artifact.arguments.size(), options);
  reportSchedules(runner.getSchedules());
  Result result =
      launch(runner, artifact, problem.d,
             problem.quantized ? &*problem.quantized : nullptr, options);

  if (!options.skipCheck &&
      !reportVerdict(checkResult(workload, result), problem.fastAccum))
    return 1;
  if (device.isGpu && workload.countMultiplyAdds() != 0)
    reportTime(runner.time(), workload.countMultiplyAdds());
  return 0;
}

static int runLayer(const std::string &text, const runtime::Artifact &artifact,
                    const InputFiles &files, const Sizes &sizes,
                    const Options &options) {
  const runtime::LayerProblem &layer = *artifact.layer;
  ChosenDevice device = chooseDevice(options);
  reportProblem(artifact.name, layer, sizes);
  reportDevice(device, options);
  if (!device.whyNoGpu.empty())
    checkEmulatorIsQuick(countEmulatedWork(layer, sizes));

  LayerWorkload workload(artifact, sizes, options, files);
  reportInputs(artifact, files);
  reportChoices(workload);
  Runner runner(device.handle.get(), text, workload.tensors,
                artifact.arguments.size(), options);
  reportSchedules(runner.getSchedules());
  const runtime::Problem &last = layer.getLast();
  Result result = launch(runner, artifact, last.d,
                         last.quantized ? &*last.quantized : nullptr, options);

  if (!options.skipCheck &&
      !reportVerdict(checkResult(workload, result), layer.getFirst().fastAccum))
    return 1;
  if (device.isGpu && sizes.m != 0)
    reportTime(runner.time(), workload.countLayerMultiplyAdds());
  return 0;
}

static int runQuantize(const std::string &text,
                       const runtime::Artifact &artifact,
                       const InputFiles &files, const Sizes &sizes,
                       const Options &options) {
  if (options.exact || options.expectedM || !options.tuningFile.empty())
    refuse("--exact, --expected-m and --tuning-file are for a matmul; a "
           "quantisation has no schedule, and its check is always exact");
  ChosenDevice device = chooseDevice(options);
  QuantizeWorkload workload(artifact, sizes, options, files);
  reportProblem(artifact.name, workload);
  reportDevice(device, options);
  reportInputs(artifact, files);
  Runner runner(device.handle.get(), text, workload.tensors,
                artifact.arguments.size(), options);
  const runtime::ScaledOperand &scaled = workload.problem.result;
  Result result = launch(runner, artifact, scaled.data, &scaled, options);

  // Generated inputs have some on purpose.
  int64_t nonFinite =
      files.empty() ? 0 : countNonFinite(dequantize(scaled, result));
  if (!options.skipCheck &&
      !reportExactCheck(checkResult(workload, result), nonFinite))
    return 1;
  if (device.isGpu)
    reportTime(runner.time());
  return 0;
}

/// Saves the first argument that is written.
static int runAnyFunction(const std::string &text,
                          const runtime::Artifact &artifact,
                          const InputFiles &files, const Options &options) {
  std::vector<HostTensor> tensors = makeArguments(artifact, options, files);
  ChosenDevice device = chooseDevice(options);
  reportProblem(artifact.name, tensors);
  reportDevice(device, options);
  reportInputs(artifact, files);
  Runner runner(device.handle.get(), text, tensors, tensors.size(), options);
  reportSchedules(runner.getSchedules());
  unsigned result = 0;
  while (result < tensors.size() && !artifact.arguments[result].written)
    ++result;
  if (result == tensors.size())
    refuse("'", artifact.name, "' writes to none of its arguments");
  launch(runner, artifact, result, /*scaled=*/nullptr, options);
  if (!options.output.empty())
    reportUnscaledOutput(artifact.arguments[result]);
  if (device.isGpu)
    reportTime(runner.time());
  return 0;
}

static int run(const Options &options) {
  std::string text = loadArtifact(options);
  runtime::Artifact artifact = runtime::parseArtifact(text);
  bool isKnown = artifact.problem || artifact.quantize || artifact.layer;
  if (!isKnown && !options.skipCheck)
    refuse("'", artifact.name,
           "' was not compiled from a single matmul, quantisation or expert "
           "layer, so there is no telling what it should compute; --no-check "
           "runs it anyway");
  InputFiles files = readInputFiles(artifact, options);
  if (!isKnown)
    return runAnyFunction(text, artifact, files, options);
  Sizes sizes = resolveSizes(artifact, options, files);
  return (artifact.problem ? runMatmul
          : artifact.layer
              ? runLayer
              : runQuantize)(text, artifact, files, sizes, options);
}

int main(int argc, char **argv) {
  return runTool("fp8-run", [&] {
    std::optional<Options> options = parseOptions(argc, argv);
    return options ? run(*options) : 0;
  });
}
