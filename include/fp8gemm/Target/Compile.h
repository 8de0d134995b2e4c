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

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_COMPILE_H
