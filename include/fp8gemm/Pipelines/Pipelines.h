// The order of the passes, and what a context needs in order to run them.

#ifndef FP8GEMM_PIPELINES_PIPELINES_H
#define FP8GEMM_PIPELINES_PIPELINES_H

#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Dialect/IR/Chip.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::fp8gemm {

struct LoweringOptions {
  SelectScheduleOptions selection;
  /// The name of the last step to run, or empty for all.
  std::string stopAfter;
  /// Whether source locations are to reach the PTX, for a profiler.
  bool lineInfo = false;
  /// Whether to raise linalg that rounds in other places than the kernels do.
  bool ignoreRounding = false;
};

/// The flags of every pipeline that chooses schedules.
struct SelectionFlags : PassPipelineOptions<SelectionFlags> {
  Option<int64_t> expectedM{*this, "expected-m",
                            llvm::cl::desc("The likely value of a dynamic M")};
  Option<int64_t> smLimit{
      *this, "sm-limit",
      llvm::cl::desc("The most SMs that a launch will be allowed")};
  Option<std::string> tuningFile{
      *this, "tuning-file",
      llvm::cl::desc("Measured winners, which override the cost model")};
};

/// Adds the passes from any level to LLVM and NVVM. Fails if there is no step
/// to stop after of that name.
LogicalResult buildLowering(OpPassManager &passes,
                            const LoweringOptions &options,
                            function_ref<LogicalResult(const Twine &)> onError);

/// Runs them. Errors go to the context's diagnostic handlers.
LogicalResult runLowering(ModuleOp module, const LoweringOptions &options);

/// The dialects of every level, and the interfaces that the passes use.
void registerDialects(DialectRegistry &registry);

/// Makes the passes and the pipelines known to the command line.
void registerPassesAndPipelines();

} // namespace mlir::fp8gemm

#endif // FP8GEMM_PIPELINES_PIPELINES_H
