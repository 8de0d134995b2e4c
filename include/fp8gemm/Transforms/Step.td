// The base of the passes that lower a kernel. Step.h says what it does.

#ifndef FP8GEMM_TRANSFORMS_STEP_TD
#define FP8GEMM_TRANSFORMS_STEP_TD

include "mlir/Pass/PassBase.td"

class Fp8gemm_Step<string name> : PassBase<"fp8gemm-" # name, "::mlir::fp8gemm::StepPass">;

#endif // FP8GEMM_TRANSFORMS_STEP_TD
