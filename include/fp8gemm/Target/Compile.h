// From a module to what ships: PTX, and the plan by which to launch it.

#ifndef FP8GEMM_TARGET_COMPILE_H
#define FP8GEMM_TARGET_COMPILE_H

#include "fp8gemm/Pipelines/Pipelines.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fp8gemm {

enum class OutputKind : uint8_t { Artifact, Plan, Ptx };

/// `registerDialects`, and the translations to LLVM IR.
void registerDialectsForCompiling(DialectRegistry &registry);

/// Lowers `module`, which holds one function at any level, in place. Errors go
/// to its context's diagnostic handlers.
FailureOr<std::string> compile(ModuleOp module, OutputKind kind,
                               const SelectScheduleOptions &options);

struct DebugOptions {
  /// Whether source locations are to reach the PTX, for a profiler.
  bool lineInfo = false;
  /// Whether to obey MLIR's command-line flags that print IR and time passes,
  /// which the caller has registered.
  bool obeysMlirFlags = false;
};
FailureOr<std::string> compile(ModuleOp module, OutputKind kind,
                               const SelectScheduleOptions &options,
                               const DebugOptions &debug,
                               bool ignoreRounding = false);

/// What the function takes and returns, and which sizes choose its kernels, as
/// JSON. It builds no kernel, but changes `module`.
FailureOr<std::string> describeSignature(ModuleOp module,
                                         const SelectScheduleOptions &options,
                                         bool ignoreRounding);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_COMPILE_H
