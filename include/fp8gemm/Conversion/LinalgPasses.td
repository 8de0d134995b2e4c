// The passes between the dialect and linalg.

#ifndef FP8GEMM_CONVERSION_LINALGPASSES_TD
#define FP8GEMM_CONVERSION_LINALGPASSES_TD

include "mlir/Pass/PassBase.td"

def Normalize : Pass<"fp8gemm-normalize", "::mlir::func::FuncOp"> {
  let summary = "Brings a front end's linalg into the forms that raising knows";
  let description = [{
    Besides upstream's canonicalisation and CSE, it writes each dynamic size as
    a product of the arguments' sizes. That turns `tensor.reshape` into views,
    and `tensor.extract` at the loops' indices into operands. Sizes that must be
    equal are checked at the function's start.

    In bodies, a comparison and a `select` become a maximum or a minimum, f64
    constants are rounded, and a check that a divisor is not zero is dropped.
    FP8 data that elementwise fusion hid in a body gets a tensor again.
    Constants are transposed. `fp8gemm-raise` starts and ends with all of this.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def Raise : Pass<"fp8gemm-raise", "::mlir::func::FuncOp"> {
  let summary = "Turns linalg's spellings of scaled FP8 matmuls and of quantisation into ops";
  let description = [{
    A sum of products on tensors is traced back, through elementwise ops,
    broadcasts, transposes and reshapes, to the factors of each term. Two must
    be FP8 matrices. Each other must be constant within a block of 32 or more along K.
    So it makes no difference whether the operands are dequantised first, inside
    one `linalg.generic`, or after each block's dot. The result is a `matmul`, a
    `batch_matmul`, or for a ragged dot a `grouped_matmul`. The formula of
    `fp8gemm.quantize` is recognised likewise.

    A function whose linalg ops touch no FP8 is left as it is.
  }];
  let dependentDialects = [
    "::mlir::fp8gemm::Fp8gemmDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::tensor::TensorDialect"
  ];
  let options = [
    Option<"ignoreRounding", "ignore-rounding", "bool", "false",
           "Also raises what rounds in other places than the kernels do">,
    Option<"explain", "explain", "bool", "false",
           "Says in a remark why an op was left alone">,
    Option<"required", "required", "bool", "false",
           "Makes a matmul that is left alone an error">
  ];
}

def FuseEpilogue : Pass<"fp8gemm-fuse-epilogue", "::mlir::func::FuncOp"> {
  let summary = "Folds the elementwise consumers of each matmul into it";
  let description = [{
    Elementwise linalg ops become the epilogue, and their other operands its
    inputs. Ops that combine the two halves of the columns make the matmul
    `gated`. A 1x128 `fp8gemm.quantize` gives it an FP8 result. Each rounding of
    an intermediate tensor is kept, and nothing is computed twice: a matmul
    whose result has another use stays as it is.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
  let options = [
    Option<"explain", "explain", "bool", "false",
           "Says in a remark why a consumer was left alone">,
    Option<"required", "required", "bool", "false",
           "Makes any linalg op that is left an error">
  ];
}

def ToLinalg : Pass<"fp8gemm-to-linalg"> {
  let summary = "Lowers every level 0 op to upstream dialects";
  let description = [{
    The result is `linalg`, `scf` and `tensor` code for any target. As in the
    kernels, each block along K is summed by itself, scaled and added to an
    FP32 accumulator, and nonsense in group metadata is clamped.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
}

def ExpandFp8Casts : Pass<"fp8gemm-expand-fp8-casts"> {
  let summary = "Spells out conversions to and from FP8, for a CPU";
  let description = [{
    Rewrites `arith.extf` from, and `arith.truncf` to, E4M3 and E5M2 in integer
    arithmetic, which upstream's conversion to LLVM can take.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

#endif // FP8GEMM_CONVERSION_LINALGPASSES_TD
