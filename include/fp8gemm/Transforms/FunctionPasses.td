// The passes that fit a whole function, as a front end exports it, to one launch plan.

#ifndef FP8GEMM_TRANSFORMS_FUNCTION_PASSES_TD
#define FP8GEMM_TRANSFORMS_FUNCTION_PASSES_TD

include "mlir/Pass/PassBase.td"

class Fp8gemm_FunctionPass<string name> : Pass<"fp8gemm-" # name, "::mlir::func::FuncOp"> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect", "::mlir::tensor::TensorDialect"
  ];
}

def ImportFunction : Fp8gemm_FunctionPass<"import-function"> {
  let summary = "Keeps what an exported function means, once it works on memory";
  let description = [{
    A function on tensors that has none of the dialect's ops is taken to be exported.
    Its arguments become read-only, so that no result is computed over one. Each
    `tensor.cast` that makes a size static gets a `cf.assert` of that size.
  }];
}

def RelaxEpilogues : Fp8gemm_FunctionPass<"relax-epilogues"> {
  let summary = "Lets epilogues use the GPU's approximate instructions";
  let description = [{
    Where a matmul's result has 16 bits or fewer, each division, `exp`, `tanh` and `erf`
    of its epilogue gets `fastmath<afn>`, as the Python package's activations have.
    Where it is FP8, nothing is rounded to BF16 on the way, and a sigmoid is
    computed by `tanh`.
  }];
  let options = [
    Option<"ignoreRounding", "ignore-rounding", "bool", "true",
           "If false, nothing changes. A pipeline passes its own option on">
  ];
}

def SimplifyLinalg : Fp8gemm_FunctionPass<"simplify-linalg"> {
  let summary = "Turns what raising has left into as few linalg ops as it can";
  let description = [{
    Each linalg op will be a launch. So chains of elementwise ops are fused.
    `tensor.pad`, `concat`, `generate` and
    `reshape` become linalg ops and views. A `concat` of more than 32 pieces is built in
    parts, which are then copied. An assertion within a linalg op is dropped,
    since a kernel cannot report it.
  }];
  let options = [
    Option<"forHost", "for-host", "bool", "false",
           "Keeps assertions, and leaves alone a function that has no level 0 op">
  ];
}

def PrepareViews : Fp8gemm_FunctionPass<"prepare-views"> {
  let summary = "Lets bufferization take views without a copy";
  let description = [{
    An argument that is reshaped, or has more than three dimensions, must be dense.
    Each use of a `tensor.empty` gets one of its own, or the slice that its value will be
    inserted into. A matmul gets `unaligned_output` if it will write to dense rows that
    TMA may not be able to address.
  }];
}

def PlaceResults : Fp8gemm_FunctionPass<"place-results"> {
  let summary = "Makes each result an argument, or the whole of a buffer of its own";
  let description = [{
    The launch plan turns such a buffer into an output, which the caller supplies. Any
    other result is copied into one. Copies become `linalg.copy`, for `expand-linalg`, or
    `linalg.fill` if the source is a splat. Affine arithmetic on sizes becomes `arith`.
  }];
}

#endif // FP8GEMM_TRANSFORMS_FUNCTION_PASSES_TD
