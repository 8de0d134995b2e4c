// The compiler's C API.

#include "fp8gemm-c/Compiler.h"

#include "Handles.h"
#include "ParserFaults.h"
#include "fp8gemm/Dialect/IR/Ops.h"
#include "fp8gemm/Host/Registration.h"
#include "fp8gemm/Target/Compile.h"
#include "fp8gemm/Target/Reports.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/Timing.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::fp8gemm;

constexpr size_t kMaxSourceMiB = 256;

static DebugOptions debugOptions;

Fp8gemmError *fp8gemmSetCompilerFlags(const char *const *flags, size_t count) {
  static llvm::cl::opt<bool> lineInfo("line-info");
  registerAllPasses();
  registerAsmPrinterCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();

  SmallVector<const char *> arguments{"fp8gemm"};
  arguments.append(flags, flags + count);
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  llvm::cl::ResetAllOptionOccurrences();
  if (!llvm::cl::ParseCommandLineOptions(static_cast<int>(arguments.size()),
                                         arguments.data(), "", &stream))
    return new Fp8gemmError{FP8GEMM_ERROR_ARGUMENT,
                            errors.empty() ? "a flag has a wrong value"
                                           : StringRef(errors).rtrim().str()};
  debugOptions = {lineInfo, /*obeysMlirFlags=*/true};
  return nullptr;
}

static SelectScheduleOptions getSelection(const Fp8gemmCompileOptions &given) {
  SelectScheduleOptions selection;
  selection.expectedM = given.expectedM;
  selection.smLimit = given.smLimit;
  if (given.target)
    selection.target = StringRef(given.target).split(',').first;
  if (given.tuningFile)
    selection.tuningFile = given.tuningFile;
  return selection;
}

/// Gives the module the fields that follow the chip's name in `target`.
static LogicalResult describeCard(ModuleOp module, StringRef target) {
  StringRef fields = target.split(',').second;
  if (fields.empty())
    return success();
  Attribute card = parseAttribute(("#fp8gemm.target<" + fields + ">").str(),
                                  module.getContext());
  if (!card)
    return emitError(module.getLoc())
           << "the target is '" << target
           << "'; write one such as sm_90a,sm_count=114,bandwidth=1700";
  if (!module->hasAttr(Fp8gemmDialect::kTargetAttrName))
    module->setAttr(Fp8gemmDialect::kTargetAttrName, card);
  return success();
}

static FailureOr<std::string> produce(ModuleOp module,
                                      const Fp8gemmCompileOptions &given,
                                      bool ignoreRounding) {
  SelectScheduleOptions selection = getSelection(given);
  auto compileTo = [&](OutputKind kind) {
    return compile(module, kind, selection, debugOptions, ignoreRounding);
  };
  auto reportAs = [&](ReportKind kind) {
    return report(module,
                  {kind, selection, given.candidateCount, ignoreRounding});
  };
  switch (given.output) {
  case FP8GEMM_OUTPUT_ARTIFACT:
    return compileTo(OutputKind::Artifact);
  case FP8GEMM_OUTPUT_PLAN:
    return compileTo(OutputKind::Plan);
  case FP8GEMM_OUTPUT_PTX:
    return compileTo(OutputKind::Ptx);
  case FP8GEMM_OUTPUT_SCHEDULE:
    return reportAs(ReportKind::Schedule);
  case FP8GEMM_OUTPUT_TABLE:
    return reportAs(ReportKind::Table);
  case FP8GEMM_OUTPUT_CANDIDATES:
    return reportAs(ReportKind::Candidates);
  case FP8GEMM_OUTPUT_EXPLANATION:
    return reportAs(ReportKind::Explanation);
  case FP8GEMM_OUTPUT_SIGNATURE:
    return describeSignature(module, selection, ignoreRounding);
  }
  llvm_unreachable("the kind of output has been checked");
}

Fp8gemmError *fp8gemmCompile(const char *source, size_t size,
                             const Fp8gemmCompileOptions *options,
                             Fp8gemmBytes **output) {
  return fp8gemmCompileWithFlags(source, size, options, /*flags=*/0, output);
}

Fp8gemmError *fp8gemmCompileWithFlags(const char *source, size_t size,
                                      const Fp8gemmCompileOptions *options,
                                      uint32_t flags, Fp8gemmBytes **output) {
  if (flags >
      (FP8GEMM_COMPILE_IGNORE_ROUNDING | FP8GEMM_COMPILE_PRINT_WARNINGS))
    return new Fp8gemmError{FP8GEMM_ERROR_ARGUMENT,
                            "the flags are not a sum of Fp8gemmCompileFlags"};
  Fp8gemmCompileOptions given = options ? *options : Fp8gemmCompileOptions{};
  if (!source || !output ||
      static_cast<unsigned>(given.output) > FP8GEMM_OUTPUT_SIGNATURE)
    return new Fp8gemmError{FP8GEMM_ERROR_ARGUMENT,
                            "fp8gemmCompile needs a source, a known kind of "
                            "output and a place for it"};

  if (size > kMaxSourceMiB << 20)
    return new Fp8gemmError{FP8GEMM_ERROR_COMPILE,
                            "the source is larger than the limit of " +
                                std::to_string(kMaxSourceMiB) + " MiB"};

  // A context for each call, without a thread pool, is safe under threads and
  // across a fork.
  DialectRegistry registry;
  registerDialectsForCompiling(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(
          {source, size}, given.sourceName ? given.sourceName : "<source>"),
      SMLoc());
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  SourceMgrDiagnosticHandler handler(sources, &context, stream);

  OwningOpRef<ModuleOp> module;
  if (succeeded(checkForParserFaults(
          *sources.getMemoryBuffer(sources.getMainFileID()), stream)))
    module = parseSourceFile<ModuleOp>(sources, &context);
  FailureOr<std::string> result;
  if (module && succeeded(describeCard(*module, given.target)))
    result = produce(*module, given, flags & FP8GEMM_COMPILE_IGNORE_ROUNDING);
  if (failed(result))
    return new Fp8gemmError{FP8GEMM_ERROR_COMPILE,
                            StringRef(diagnostics).rtrim().str()};
  if (flags & FP8GEMM_COMPILE_PRINT_WARNINGS)
    llvm::errs() << diagnostics;
  *output = new Fp8gemmBytes{std::move(*result)};
  return nullptr;
}
