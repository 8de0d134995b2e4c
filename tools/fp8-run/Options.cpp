// fp8-run's command line.

#include "Options.h"

#include "common/CommandLine.h"

namespace fp8gemm::tools {

static void addSizeOptions(CLI::App &app, Options &options) {
  auto add = [&](const char *flag, std::optional<int64_t> &size,
                 const char *meaning, int64_t fallback) {
    app.add_option(flag, size, concat(meaning, " (default ", fallback, ")"))
        ->check(checkSize(0));
  };
  app.option_defaults()->group("Dynamic sizes");
  add("--m", options.m, "Rows of A, or tokens; if masked, of each group",
      kDefaultM);
  add("--n", options.n, "Columns of D", kDefaultN);
  add("--k", options.k, "Columns of A and B", kDefaultK);
  add("--groups", options.groups, "Groups, or local experts", kDefaultGroups);
  add("--hidden", options.hidden, "Columns between a layer's matmuls",
      kDefaultHidden);
  app.add_option("--group-sizes", options.groupSizes,
                 "Each group's rows or K, with commas (default random)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(checkSize(0));
  app.add_option("--expected-m", options.expectedM,
                 "The M to choose a schedule for (default --m, if given)")
      ->check(checkSize(1));
}

static void addDataOptions(CLI::App &app, Options &options,
                           std::vector<std::string> &inputs) {
  app.option_defaults()->group("Data");
  CLI::Option *input =
      app.add_option("--input", inputs, "Read an argument from a file")
          ->type_name("NAME=FILE.npy")
          ->allow_extra_args(false);
  app.add_flag("--exact", options.exact,
               "Use small integers, and demand the exact result")
      ->excludes(input);
  app.add_flag("--row-major-scales", options.rowMajorScales,
               "Lay per-row scales out by rows, not by columns");
  app.add_option("--seed", options.seed,
                 "Varies the data, the groups and the emulator's order");
  app.add_option("-o", options.output, "Save the result as float32")
      ->type_name("FILE.npy");
}

static void addDeviceOptions(CLI::App &app, Options &options) {
  app.option_defaults()->group("Running");
  app.add_option("--device", options.device,
                 "auto takes a Hopper GPU if there is one, else the emulator")
      ->check(CLI::IsMember({"auto", "cuda", "emulator"}))
      ->envname("FP8GEMM_DEVICE");
  app.add_option("--sms", options.sms,
                 "The most SMs to use on a GPU, or the emulator's SM count")
      ->check(checkSize(1));
  app.add_option("--tuning-file", options.tuningFile,
                 "Measured winners, which override the cost model");
  app.add_flag(
      "--ignore-rounding", options.ignoreRounding,
      "Also raise linalg that rounds in other places than the kernels do");
  app.add_flag("--dependent-launch", options.dependentLaunch,
               "Use programmatic dependent launch");
  app.add_flag(
      "--no-check", options.skipCheck,
      "Do not compare the result with the reference; takes any function");
}

std::optional<Options> parseOptions(int argc, char **argv) {
  Options options;
  std::vector<std::string> inputs;
  CLI::App app("Compiles an FP8 matmul, quantisation or expert layer, runs it, "
               "and checks the result.",
               "fp8-run");
  app.add_option("FILE", options.file,
                 "MLIR at any level or an artifact, or - for standard input")
      ->required();
  addSizeOptions(app, options);
  addDataOptions(app, options, inputs);
  addDeviceOptions(app, options);
  app.option_defaults()->group("Options");
  if (!parseCommandLine(app, argc, argv))
    return std::nullopt;

  for (const std::string &input : inputs) {
    size_t equals = input.find('=');
    if (equals == std::string::npos)
      refuse("--input takes NAME=FILE.npy, not '", input, "'");
    std::string name = input.substr(0, equals);
    if (!options.inputs.emplace(name, input.substr(equals + 1)).second)
      refuse("--input names '", name, "' twice");
  }
  if (options.output == "-")
    refuse("standard output has the report; give -o a file");
  return options;
}

} // namespace fp8gemm::tools
