// Prints each line as soon as it is known, since the emulator takes a while.

#include "Report.h"

#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <iomanip>
#include <sstream>

namespace fp8gemm::tools {

using runtime::Grouping;

template <typename... Parts>
static void printLine(const char *label, const Parts &...parts) {
  std::printf("%-10s%s\n", label, concat(parts...).c_str());
  std::fflush(stdout);
}

static std::string formatError(double error) {
  return concat(std::scientific, std::setprecision(2), error);
}

static std::string formatRatio(double ratio) {
  return concat(std::fixed, std::setprecision(2), ratio);
}

void reportProblem(const runtime::Artifact &artifact, const Sizes &sizes) {
  const runtime::Problem &problem = *artifact.problem;
  auto getType = [&](unsigned position) {
    return runtime::kElementTypeNames[artifact.arguments[position].type];
  };
  const char *weights =
      problem.b.packing
          ? runtime::kWeightFormatNames[static_cast<size_t>(*problem.b.packing)]
          : getType(problem.b.data);
  printLine(
      "problem", artifact.name, ": ",
      problem.grouping == Grouping::None ? "" : concat("G=", sizes.groups, " "),
      "M=", sizes.m, " N=", sizes.n, " K=", sizes.k, ", ",
      getType(problem.a.data), " x ", weights, " -> ", getType(problem.d),
      problem.gated ? ", gated" : "",
      problem.hasEpilogue()
          ? concat(", epilogue of ", problem.steps.size(), " ops")
          : "",
      problem.accumulate ? ", accumulate" : "",
      problem.fastAccum ? ", fast_accum" : "",
      problem.zeroPadding ? ", zero_padding" : "");
}

void reportProblem(const std::string &name, const QuantizeWorkload &workload) {
  const runtime::QuantizeProblem &problem = workload.problem;
  auto describe = [&](unsigned position) {
    const HostTensor &tensor = workload.tensors[position];
    return concat(runtime::kElementTypeNames[tensor.getType()], " ",
                  formatShape(tensor.getShape()));
  };
  printLine("problem", name, ": quantize ", describe(problem.x), " -> ",
            describe(problem.result.data), ", scales ",
            describe(problem.result.scales), problem.gather ? ", gather" : "",
            problem.scatter ? ", scatter" : "",
            problem.givenScales ? ", given_scales" : "",
            problem.transpose ? ", transpose" : "");
}

void reportProblem(const std::string &name, const runtime::LayerProblem &layer,
                   const Sizes &sizes) {
  printLine("problem", name, ": G=", sizes.groups, " M=", sizes.m,
            " N=", sizes.n, " K=", sizes.k,
            layer.dispatch && layer.combine ? concat(" hidden=", sizes.hidden)
                                            : "",
            ", top ", sizes.choices, layer.map ? ", map_ids" : "",
            layer.quantize ? ", quantize" : "",
            layer.dispatch ? ", dispatch_matmul" : "",
            layer.combine ? ", combine_matmul" : "");
}

void reportProblem(const std::string &name,
                   const std::vector<HostTensor> &arguments) {
  std::string shapes;
  for (const HostTensor &argument : arguments)
    shapes += " " + formatShape(argument.getShape());
  printLine("problem", name, ":", shapes);
}

void reportDevice(const ChosenDevice &device, const Options &options) {
  int sms = fp8gemmDeviceGetSmCount(device.handle.get());
  bool limited = options.sms != 0 && options.sms < sms;
  printLine("device", fp8gemmDeviceGetName(device.handle.get()), ", ",
            limited ? concat(options.sms, " of ") : "", sms, " SMs",
            device.isGpu ? "" : " (checks the kernel on the CPU; no timing)");
  if (!device.whyNoGpu.empty())
    printLine("because", device.whyNoGpu);
}

void reportInputs(const runtime::Artifact &artifact, const InputFiles &files) {
  for (const auto &[position, file] : files) {
    int32_t type = artifact.arguments[position].type;
    if (file.isUntyped())
      printLine("input", file.getPath(),
                " does not name its type of float; reading it as ",
                runtime::kElementTypeNames[type]);
    if (file.getUnderflowShare(type) > 0.25)
      printLine("warning", "over a quarter of the values of ", file.getPath(),
                " round to zero in ", runtime::kElementTypeNames[type],
                "; scale them up");
  }
}

static std::string formatFirstSizes(Shape sizes) {
  constexpr size_t kMostShown = 16;
  if (sizes.size() <= kMostShown)
    return formatShape(sizes);
  size_t more = sizes.size() - kMostShown;
  sizes.resize(kMostShown);
  return concat(formatShape(sizes), " and ", more, " more");
}

void reportChoices(const LayerWorkload &workload) {
  Shape counts = workload.countChoices();
  int64_t others = workload.sizes.m * workload.sizes.choices;
  for (int64_t count : counts)
    others -= count;
  printLine("choices", formatFirstSizes(counts), "; ", others,
            " of no local expert");
}

void reportGroups(const Workload &workload) {
  Grouping grouping = workload.problem.grouping;
  if (!getRules(grouping).hasMetadata())
    return;
  bool alongK = getRaggedSize(workload.problem) == &Sizes::k;
  Shape sizes(workload.sizes.groups);
  for (const Segment &segment : workload.segments)
    sizes[segment.group] += alongK ? segment.kEnd - segment.kBegin
                                   : segment.rowEnd - segment.rowBegin;
  printLine("groups", getRules(grouping).name, alongK ? ", K " : ", rows ",
            formatFirstSizes(sizes));
}

void reportSchedules(const std::string &schedules) {
  if (schedules.empty())
    printLine("schedule", "none: there is nothing to launch");
  std::istringstream lines(schedules);
  for (std::string line; std::getline(lines, line);)
    printLine("schedule",
              line.empty() ? "none: not a matmul, or written by hand" : line);
}

template <typename... Parts>
static bool reportCheck(const std::string &failure, const Parts &...success) {
  printLine("check", failure.empty() ? concat("passed: ", success...)
                                     : "FAILED: " + failure);
  return failure.empty();
}

static void reportNonFinite(const std::string &failure, int64_t elements) {
  if (failure.empty() && elements)
    printLine("warning", elements,
              " elements are NaN or infinite, in the reference too");
}

bool reportVerdict(const Verdict &verdict, bool isModelled) {
  bool exact = verdict.isExact;
  const std::optional<double> &limit = verdict.relativeErrorLimit;
  if (!exact)
    printLine(
        "error", formatError(verdict.relativeError), " relative",
        limit ? " (limit " + formatError(*limit) + ")" : "",
        verdict.typicalRatio
            ? ", typically " + formatRatio(*verdict.typicalRatio) +
                  " of its limit"
            : "",
        ", worst element at ", formatRatio(verdict.worstElement),
        " of its bound",
        verdict.unboundedElements
            ? concat("; ", verdict.unboundedElements, " elements have no bound")
            : "");

  reportNonFinite(verdict.failure, verdict.nonFiniteElements);
  return reportCheck(
      verdict.failure,
      verdict.checkedRows == verdict.liveRows
          ? "all "
          : concat("a sample of ", verdict.checkedRows, " of "),
      verdict.liveRows, " rows ", exact ? "exactly equal " : "match ",
      isModelled ? "the tensor core's bit-level model" : "the FP64 reference");
}

bool reportExactCheck(const std::string &failure, int64_t nonFiniteElements) {
  reportNonFinite(failure, nonFiniteElements);
  return reportCheck(failure, "data and scales exactly equal the reference");
}

void reportSkippedCheck() { printLine("check", "skipped"); }

void reportUnscaledOutput(const runtime::Argument &argument) {
  if (argument.type == FP8GEMM_TYPE_F8E4M3FN ||
      argument.type == FP8GEMM_TYPE_F8E5M2)
    printLine("warning", "the FP8 values of '", argument.name,
              "' are saved without their scales; to get both, call the "
              "function through fp8gemm.compile");
}

void reportTime(double seconds, double multiplyAdds) {
  double teraflops = 2 * multiplyAdds / seconds * 1e-12;
  printLine("time", std::fixed, std::setprecision(1), seconds * 1e6, " us",
            multiplyAdds ? concat(", ", std::fixed, std::setprecision(1),
                                  teraflops, " TFLOPS")
                         : "",
            " (back-to-back launches, warm L2)");
}

} // namespace fp8gemm::tools
