// The rewrites within one level, in the order in which they run.

#ifndef FP8GEMM_TRANSFORMS_PASSES_TD
#define FP8GEMM_TRANSFORMS_PASSES_TD

include "fp8gemm/Transforms/Step.td"

class Fp8gemm_Pass<string name> : Fp8gemm_Step<name> {
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def DescribeProblem : Fp8gemm_Pass<"describe-problem"> {
  let summary = "Records what a function of one matmul computes";
  let description = [{
    Names the arguments after the operands that they are, and notes the scaling
    and the grouping on the function. The launch plan carries both, for the
    runtime's messages and for tools that check results.
  }];
}

def ExpandMath : Fp8gemm_Pass<"expand-math"> {
  let summary = "Spells out the functions that the GPU has no instruction for";
  let description = [{
    No library is linked into a kernel. So `exp` becomes `exp2`, and `tanh`,
    `erf`, `log` and their like become upstream's polynomials. With
    `fastmath<afn>`, `tanh` and `erf` use the GPU's approximate `tanh` instead.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def AssertShapes : Fp8gemm_Pass<"assert-shapes"> {
  let summary = "Makes the host check the sizes that the verifier could not";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

def SwapOperands : Fp8gemm_Pass<"swap-operands"> {
  let summary = "Computes the transposed tile, if the schedule says so";
  let description = [{
    WGMMA always takes 64 rows, but as few as 8 columns. With few tokens, the
    weights are the better operand to fill those rows.
  }];
}

def SplitK : Fp8gemm_Pass<"split-k"> {
  let summary = "Gives each CTA of a cluster a part of K, if the schedule says so";
}

def ExpandScales : Fp8gemm_Pass<"expand-scales"> {
  let summary = "Spells out promotion as a product and a fused multiply-add";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}

def PartitionTile : Fp8gemm_Pass<"partition-tile"> {
  let summary = "Cuts the tile into pieces of one WGMMA, dealt to the consumers";
}

def SkipEmptyPieces : Fp8gemm_Pass<"skip-empty-pieces"> {
  let summary = "Leaves out the pieces that lie past the end of their group";
  let description = [{
    A consumer gets one version of the tile's body for each number of live
    pieces. A branch inside the K loop would cost registers and time.
  }];
}

def ShareSums : Fp8gemm_Pass<"share-sums"> {
  let summary = "Shares out the sum over a split K, and what follows it, among the CTAs";
  let description = [{
    Each CTA sends the others their columns of its total, through a ring in
    distributed shared memory. It then adds, rounds and stores only its own.
  }];
}

def ShareMaxima : Fp8gemm_Pass<"share-maxima"> {
  let summary = "Finds the largest of each 128 rows through a ring between the consumers";
}

def StageOutput : Fp8gemm_Pass<"stage-output"> {
  let summary = "Hands finished pieces to store warps, through a ring";
}

def AssignStages : Fp8gemm_Pass<"assign-stages"> {
  let summary = "Gives each role its stage and phase in each ring";
  let description = [{
    Both run on from tile to tile, so that loaders start on the next tile while
    consumers finish this one.
  }];
}

def ReuseRegisters : Fp8gemm_Pass<"reuse-registers"> {
  let summary = "Forms each product in the registers of the one before";
  let description = [{
    To ptxas, WGMMA reads its accumulator even when it overwrites it. Products
    that each began in undefined registers would all be live at once, and spill.
  }];
  let dependentDialects = ["::mlir::ub::UBDialect"];
}

def UnrollK : Fp8gemm_Pass<"unroll-k"> {
  let summary = "Unrolls the consumers' K loops as the schedule says";
}

def AllocateSmem : Fp8gemm_Pass<"allocate-smem"> {
  let summary = "Places the rings in shared memory";
}

#endif // FP8GEMM_TRANSFORMS_PASSES_TD
