// The passes from the memory-bound ops to level 3, in the order in which they run.

#ifndef FP8GEMM_CONVERSION_MEMORY_BOUND_PASSES_TD
#define FP8GEMM_CONVERSION_MEMORY_BOUND_PASSES_TD

include "fp8gemm/Transforms/Step.td"

class Fp8gemm_MemoryBoundPass<string name> : Fp8gemm_Step<name> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::fp8gemm::Fp8gemmDialect",
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def ExpandQuantize : Fp8gemm_MemoryBoundPass<"expand-quantize"> {
  let summary = "Spells out quantize as the work of each thread, on vectors";
  let description = [{
    The op becomes an `scf.forall` over CTAs around one over threads. Each thread
    loads a small patch of `x`, agrees on the largest magnitude with the threads
    that share its scale, and scales, rounds and stores the patch. A scale that
    spans several CTAs takes three such loops.

    Two ops in a row that quantise the same `x` and its transpose, in blocks of
    1x128 or 128x128, share one loop. Each CTA then does both to one square of
    `x`, which is read from device memory only once.
  }];
}

def ExpandPackWeights : Fp8gemm_MemoryBoundPass<"expand-pack-weights"> {
  let summary = "Spells out pack_weights as the work of each thread";
  let description = [{
    Each thread packs one row. For MXFP4 it first goes along the row to find its
    greatest exponent.
  }];
}

def ExpandRoute : Fp8gemm_MemoryBoundPass<"expand-route"> {
  let summary = "Spells out route as the work of each thread, on vectors";
  let description = [{
    Each CTA takes a range of tokens. In shared memory it counts, for each expert,
    all choices and those before its range. That tells it the row of its first
    choice of each expert, so no CTA waits for another.
  }];
}

def ExpandMapIds : Fp8gemm_MemoryBoundPass<"expand-map-ids"> {
  let summary = "Spells out map_ids as the work of each thread";
  let description = "Each thread looks up one choice.";
}

def ExpandCopy : Fp8gemm_MemoryBoundPass<"expand-copy"> {
  let summary = "Spells out a copy of gathered rows as the work of each thread";
  let description = [{
    A `memref.copy` from a `gather_rows` becomes a launch. Neighbouring threads
    take neighbouring rows, which suits column-major scales.
  }];
}

def ExpandCombine : Fp8gemm_MemoryBoundPass<"expand-combine"> {
  let summary = "Spells out combine as the work of each thread, on vectors";
  let description = [{
    Each thread takes a few columns of one token. It loads them from all of the
    token's rows at once, and adds them up with their weights, in FP32.
  }];
}

def ExpandLinalg : Fp8gemm_MemoryBoundPass<"expand-linalg"> {
  let summary = "Spells out any linalg op as the work of each thread";
  let description = [{
    Without a reduction, each thread computes up to 16 bytes of a row of the result. With
    one it computes one result, or a warp does if the reduction is long and its order is
    free. Casts to FP8 overflow as `arith.truncf` does, and do not saturate.
  }];
}

def LowerForall : Fp8gemm_MemoryBoundPass<"lower-forall"> {
  let summary = "Turns an scf.forall over CTAs, around one over threads, into a launch";
  let description = [{
    The bounds of the two loops become the grid and the size of a CTA, and their
    indices become the CTA's and the thread's.
  }];
}

def LowerCollectives : Fp8gemm_MemoryBoundPass<"lower-collectives"> {
  let summary = "Implements reductions and scans with shuffles and shared memory";
  let description = [{
    Within a warp, a reduction or a prefix sum is a few shuffles. Over a whole CTA
    it is that twice, and between the two the warps exchange their results through
    shared memory.
  }];
}

def LowerTransfers : Fp8gemm_MemoryBoundPass<"lower-transfers"> {
  let summary = "Implements accesses to global memory, 16 bytes at a time where it can";
  let description = [{
    Each thread tests at run time whether its vectors are dense, aligned and
    whole, and otherwise moves them an element at a time. Consecutive reads
    share that test, so that all of their loads are in flight together.
  }];
}

def ConvertPairs : Fp8gemm_MemoryBoundPass<"convert-pairs"> {
  let summary = "Rounds vectors to FP8, and extends them from BF16, two elements at a time";
  let description = [{
    The GPU rounds two floats to FP8 in one instruction. A BF16 is the upper half of
    an FP32, so a register of two is extended by a shift and a mask.
  }];
}

#endif // FP8GEMM_CONVERSION_MEMORY_BOUND_PASSES_TD
