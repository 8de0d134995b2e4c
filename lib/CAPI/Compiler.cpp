// The compiler's C API.

#include "fp8gemm-c/Compiler.h"

#include "Handles.h"
#include "fp8gemm/Target/Compile.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static std::optional<OutputKind> convert(Fp8gemmOutputKind kind) {
  switch (kind) {
  case FP8GEMM_OUTPUT_ARTIFACT:
    return OutputKind::Artifact;
  case FP8GEMM_OUTPUT_PLAN:
    return OutputKind::Plan;
  case FP8GEMM_OUTPUT_PTX:
    return OutputKind::Ptx;
  case FP8GEMM_OUTPUT_SCHEDULE:
    return OutputKind::Schedule;
  }
  return std::nullopt;
}

Fp8gemmError *fp8gemmCompile(const char *source, size_t size,
                             const Fp8gemmCompileOptions *options,
                             Fp8gemmBytes **output) {
  Fp8gemmCompileOptions given = options ? *options : Fp8gemmCompileOptions{};
  std::optional<OutputKind> kind = convert(given.output);
  if (!source || !output || !kind)
    return new Fp8gemmError{FP8GEMM_ERROR_ARGUMENT,
                            "fp8gemmCompile needs a source, a known kind of "
                            "output and a place for it"};
  LoweringOptions lowering;
  lowering.expectedM = given.expectedM;
  if (given.target)
    lowering.target = given.target;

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

  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  FailureOr<std::string> result;
  if (module)
    result = compile(*module, *kind, lowering);
  if (failed(result))
    return new Fp8gemmError{FP8GEMM_ERROR_COMPILE,
                            StringRef(diagnostics).rtrim().str()};
  *output = new Fp8gemmBytes{std::move(*result)};
  return nullptr;
}

int fp8gemmOptMain(int argc, char **argv) {
  DialectRegistry registry;
  registerDialects(registry);
  registerPassesAndPipelines();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "The fp8gemm pass driver\n", registry));
}
