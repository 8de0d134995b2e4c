// fp8-compile: from MLIR, at any level, to PTX, a launch plan, a cubin or C.

#include "CCode.h"
#include "Cubin.h"
#include "common/Api.h"
#include "common/CommandLine.h"
#include "common/Files.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include <filesystem>
#include <map>
#include <unistd.h>

using namespace fp8gemm::tools;

static int compileFile(int argc, char **argv) {
  // What to ask of the compiler for each form. A cubin starts as PTX, and C as
  // an artifact.
  const std::map<std::string, Fp8gemmOutputKind> forms = {
      {"artifact", FP8GEMM_OUTPUT_ARTIFACT},
      {"c", FP8GEMM_OUTPUT_ARTIFACT},
      {"candidates", FP8GEMM_OUTPUT_CANDIDATES},
      {"cubin", FP8GEMM_OUTPUT_PTX},
      {"explanation", FP8GEMM_OUTPUT_EXPLANATION},
      {"plan", FP8GEMM_OUTPUT_PLAN},
      {"ptx", FP8GEMM_OUTPUT_PTX},
      {"schedule", FP8GEMM_OUTPUT_SCHEDULE},
      {"signature", FP8GEMM_OUTPUT_SIGNATURE},
      {"table", FP8GEMM_OUTPUT_TABLE}};

  std::string input;
  std::string output = "-";
  std::string form = "artifact";
  std::string target = mlir::fp8gemm::chip::kName;
  std::string tuningFile;
  std::string prefix;
  Fp8gemmCompileOptions options{};

  CLI::App app("Compiles an FP8 matmul for Hopper.", "fp8-compile");
  app.add_option("FILE", input,
                 "Linalg or MLIR at any level, or - for standard input")
      ->required();
  CLI::Option *emit = app.add_option("--emit", form, "What to produce")
                          ->check(CLI::IsMember(forms))
                          ->capture_default_str();
  app.add_flag_callback(
         "--explain", [&] { form = "explanation"; },
         "Say which schedule is chosen, why, and what it takes")
      ->excludes(emit);
  app.add_option("-o", output, "Where to write it, if not to standard output");
  app.add_option("--target", target,
                 "The chip, and perhaps the card, as in sm_90a,sm_count=114")
      ->capture_default_str();
  app.add_option("--m", options.expectedM,
                 "The M to choose a schedule for, in place of expected_m")
      ->check(checkSize(1));
  app.add_option("--sms", options.smLimit,
                 "The most SMs that launches will be allowed")
      ->check(checkSize(1));
  app.add_option("--tuning-file", tuningFile,
                 "Measured winners, which override the cost model");
  app.add_option("--top", options.candidateCount,
                 "How many candidates to emit, if not all")
      ->check(checkSize(1));
  app.add_option("--name", prefix,
                 "What C symbols start with, if not the function's name");
  uint32_t raising = 0;
  app.add_flag_callback(
      "--ignore-rounding", [&] { raising = FP8GEMM_COMPILE_IGNORE_ROUNDING; },
      "Also raise linalg that rounds in other places than the kernels do");
  std::vector<const char *> flags;
  app.add_flag_callback(
      "--line-info", [&] { flags.push_back("--line-info"); },
      "Carry source locations into the PTX, for a profiler");
  app.footer(
      "MLIR's flags that print IR and time passes are taken too, such as\n"
      "--mlir-print-ir-after=fp8gemm-tile and --mlir-timing.");

  std::vector<char *> own;
  for (char *argument : std::vector(argv, argv + argc)) {
    if (std::string_view(argument).substr(0, 7) == "--mlir-")
      flags.push_back(argument);
    else
      own.push_back(argument);
  }
  if (!parseCommandLine(app, static_cast<int>(own.size()), own.data()))
    return 0;
  if (!flags.empty())
    check(fp8gemmSetCompilerFlags(flags.data(), flags.size()));
  if (options.candidateCount != 0 && form != "candidates")
    refuse("--top needs --emit=candidates");
  if (!prefix.empty() && form != "c")
    refuse("--name needs --emit=c");
  bool wantsCubin = form == "cubin";
  if (wantsCubin && output == "-" && isatty(STDOUT_FILENO))
    refuse("a cubin is not for a terminal; name a file with -o");
  std::filesystem::path header = output;
  if (form == "c" && header.extension() != ".c")
    refuse("--emit=c writes NAME.c and NAME.h; give -o NAME.c");
  header.replace_extension(".h");

  std::string source = readFile(input);
  options.output = forms.at(form);
  options.target = target.c_str();
  options.sourceName = getSourceName(input);
  options.tuningFile = tuningFile.c_str();
  std::string result =
      createString(fp8gemmCompileWithFlags, source.data(), source.size(),
                   &options, raising | FP8GEMM_COMPILE_PRINT_WARNINGS);
  if (form == "c") {
    CCode code = translateToC(result, header.filename(), prefix);
    writeFile(header, code.header);
    result = code.source;
  }
  writeFile(output, wantsCubin ? assembleCubin(
                                     result, target.substr(0, target.find(',')))
                               : result);
  return 0;
}

int main(int argc, char **argv) {
  return runTool("fp8-compile", [&] { return compileFile(argc, argv); });
}
