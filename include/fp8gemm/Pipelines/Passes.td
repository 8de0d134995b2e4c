// The passes that refuse what later ones would crash on, get wrong or take minutes over.

#ifndef FP8GEMM_PIPELINES_PASSES_TD
#define FP8GEMM_PIPELINES_PASSES_TD

include "mlir/Pass/PassBase.td"

def CheckLimits : Pass<"fp8gemm-check-limits"> {
  let summary = "Refuses IR that is beyond the compiler's limits";
  let description = [{
    It runs first, and again after `expand-math`, which lengthens epilogues.
    [tools.md](tools.md#limits) lists the limits.
  }];
}

def CheckShapeOps : Pass<"fp8gemm-check-shape-ops"> {
  let summary = "Refuses a dim or a cast that may not hold, and a huge vector";
  let description = [{
    It runs before anything is folded, since upstream's folders trust such ops.
  }];
}

def CheckPrecision : Pass<"fp8gemm-check-precision"> {
  let summary = "Warns of linalg whose 16-bit arithmetic may lose the result";
  let description = [{
    That is a sum in `f16` or of over 16 terms in `bf16`, a constant factor
    or divisor outside the normal range of `f16`, and a scalar one that is
    narrowed to `f16`. torch-mlir exports these from code that PyTorch computes
    in FP32.
  }];
}

def CheckKernels : Pass<"fp8gemm-check-kernels", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Refuses ops and types that a kernel has no instructions for";
  let description = [{
    It runs before the conversion to LLVM, while ops still have the names that
    they were written with.
  }];
}

#endif // FP8GEMM_PIPELINES_PASSES_TD
