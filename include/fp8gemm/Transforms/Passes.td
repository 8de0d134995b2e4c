// The rewrites within one level, in the order in which they run.

#ifndef FP8GEMM_TRANSFORMS_PASSES_TD
#define FP8GEMM_TRANSFORMS_PASSES_TD

include "fp8gemm/Transforms/Step.td"

class Fp8gemm_Pass<string name> : Fp8gemm_Step<name> {
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def DescribeProblem : Fp8gemm_Pass<"describe-problem"> {
  let summary = "Records what a function of one matmul, or of one expert layer, computes";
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
  let description = [{
    Adds a `cf.assert` before each level 0 op for each rule on a dynamic size, such
    as that A and D have equally many rows. These become the launch plan's
    requirements, which the runtime tests before it launches.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

def LayOutIntermediates : Fp8gemm_Pass<"lay-out-intermediates"> {
  let summary = "Gives the values that pass between kernels the strides that suit them";
  let description = [{
    A `memref.alloc` that only level 0 ops use gets rows that start on 16-byte
    boundaries, as TMA needs. The 1x128 scales of a matmul's A become
    column-major, so that a tile's are adjacent.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"];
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
  let description = [{
    With too few tiles for the SMs, the CTAs of a cluster work on the same tile. The
    pass narrows the K loop to the part of the CTA's rank, and puts a `sum_splits`
    after it. `share-sums` carries out that sum.
  }];
}

def ExpandScales : Fp8gemm_Pass<"expand-scales"> {
  let summary = "Spells out promotion as a product and a fused multiply-add";
  let description = [{
    The tensor core multiplies one block of 128 of K. Ordinary FP32 arithmetic then
    multiplies that product by the scales of its row and column, and adds it to the
    accumulator.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}

def PartitionTile : Fp8gemm_Pass<"partition-tile"> {
  let summary = "Cuts the tile into pieces of one WGMMA, dealt to the consumers";
  let description = [{
    One WGMMA gives 64 rows and at most 256 columns. The pass rewrites the consumers
    from vectors of a whole tile to the pieces that each one owns. Straight-line
    code is repeated for each piece, so that only one product is in the registers at
    a time; a loop stays one loop, and carries all the pieces.
  }];
}

def SkipEmptyPieces : Fp8gemm_Pass<"skip-empty-pieces"> {
  let summary = "Leaves out the pieces that lie past the end of their group";
  let description = [{
    A consumer gets one version of the tile's body for each number of its pieces
    that can start before the group's end. A branch inside the K loop would cost
    registers and time.
  }];
}

def ShareSums : Fp8gemm_Pass<"share-sums"> {
  let summary = "Shares out the sum over a split K, and what follows it, among the CTAs";
  let description = [{
    The columns of each piece are cut into slices, at most one for each CTA of the
    cluster. Each CTA sends every slice of its accumulator to that slice's owner,
    through a ring in distributed shared memory. It then adds up, rounds and stores
    only its own slice. [compiler.md](compiler.md#split-k) draws this.
  }];
}

def ShareMaxima : Fp8gemm_Pass<"share-maxima"> {
  let summary = "Finds the largest of each 128 rows through a ring between the consumers";
  let description = [{
    An FP8 result has one scale for 128 values. In a swapped tile those lie down a
    column, over all eight warps of the two consumers. So each warp writes its own
    largest to a ring, and reads the others'.
  }];
}

def StageOutput : Fp8gemm_Pass<"stage-output"> {
  let summary = "Hands finished pieces to store warps, through a ring";
  let description = [{
    With `store_stages` above 0, a consumer only writes each finished piece to
    shared memory, and goes on to its next tile. A new `storer` role, one warp for
    each consumer, gives the piece to TMA and waits for that.
  }];
}

def AssignStages : Fp8gemm_Pass<"assign-stages"> {
  let summary = "Gives each role its stage and phase in each ring";
  let description = [{
    The stage is the index of the role's next slot, and the phase flips each time
    that it has gone round the ring. Both carry over from tile to tile, so that
    loaders start on the next tile while consumers finish this one.
  }];
}

def OverlapProducts : Fp8gemm_Pass<"overlap-products"> {
  let summary = "Starts several products before it waits for the first";
  let description = [{
    A product over 32 of K takes less time than its start and its wait do. So a
    consumer starts as many together as the launch's `fp8gemm.overlap` says, and
    then promotes them in their old order. No result changes.
  }];
}

def UnrollK : Fp8gemm_Pass<"unroll-k"> {
  let summary = "Unrolls the consumers' K loops as the schedule says";
  let description = [{
    Copies the body of each K loop `unroll` times, so that the loop's bookkeeping
    hides behind WGMMA. The versions of a tile that `skip-empty-pieces` made for
    fewer pieces stay rolled: they run too seldom to repay their compile time.
  }];
}

def PipelineProducts : Fp8gemm_Pass<"pipeline-products"> {
  let summary = "Starts each product before the one before it is promoted";
  let description = [{
    The tensor cores then work during the promotion. That takes registers for a
    second product, and holds a second slot of the ring, so it is done only in a
    launch that is marked `fp8gemm.pipeline`. No product stays in flight from one
    iteration to the next, so a loop gains the more, the more it was unrolled. No
    result changes.
  }];
}

def ReuseRegisters : Fp8gemm_Pass<"reuse-registers"> {
  let summary = "Forms each product in the registers of the one before";
  let description = [{
    To ptxas, WGMMA reads the registers of its result even when it overwrites them.
    Products that each began in undefined registers would all be live at once, and
    spill. Products that are in flight together each have a chain of their own.
  }];
  let dependentDialects = ["::mlir::ub::UBDialect"];
}

def AllocateSmem : Fp8gemm_Pass<"allocate-smem"> {
  let summary = "Places the rings in shared memory";
  let description = [{
    Gives each ring the offsets of its buffers and of its barriers, and the launch
    its size in bytes. The most aligned buffers come first, which leaves no gaps.
    Rings that do not fit are an error.
  }];
}

#endif // FP8GEMM_TRANSFORMS_PASSES_TD
