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
}

def ExpandRoute : Fp8gemm_MemoryBoundPass<"expand-route"> {
  let summary = "Spells out route as the work of each thread, on vectors";
}

def ExpandCombine : Fp8gemm_MemoryBoundPass<"expand-combine"> {
  let summary = "Spells out combine as the work of each thread, on vectors";
}

def LowerForall : Fp8gemm_MemoryBoundPass<"lower-forall"> {
  let summary = "Turns an scf.forall over CTAs, around one over threads, into a launch";
}

def LowerCollectives : Fp8gemm_MemoryBoundPass<"lower-collectives"> {
  let summary = "Implements reductions and scans with shuffles and shared memory";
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
}

#endif // FP8GEMM_CONVERSION_MEMORY_BOUND_PASSES_TD
