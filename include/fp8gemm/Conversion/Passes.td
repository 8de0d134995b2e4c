// The passes from each level to the next, in the order in which they run.

#ifndef FP8GEMM_CONVERSION_PASSES_TD
#define FP8GEMM_CONVERSION_PASSES_TD

include "fp8gemm/Transforms/Step.td"

defvar Fp8gemm_KernelDialects = [
  "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect",
  "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect", "::mlir::nvgpu::NVGPUDialect",
  "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect"
];

class Fp8gemm_Lowering<string name> : Fp8gemm_Step<name> {
  let dependentDialects = Fp8gemm_KernelDialects;
}

def Tile : Fp8gemm_Lowering<"tile"> {
  let summary = "Turns each scheduled matmul on memrefs into a loop over tiles";
  let description = [{
    The matmul becomes a `launch` with a `for_each_tile`. Its body loops over K in
    blocks of 128, applies the epilogue to the accumulator and stores it, all in
    sequence and on vectors of a whole tile.
  }];
}

def HoistScales : Fp8gemm_Lowering<"hoist-scales"> {
  let summary = "Copies a tile's 128x128 scales for all of K before its loop";
  let description = [{
    A tile has only a few such scales in each block of K, and copying them block by
    block slows a large tile's consumers. So where K is static they are copied once,
    through a ring of their own, and the loop reads them from there. Like
    `specialize-warps`, the pass first checks [the order of memory
    accesses](compiler.md#the-order-of-memory-accesses).
  }];
}

def StageOperands : Fp8gemm_Lowering<"stage-operands"> {
  let summary = "Passes operands and scales through rings in shared memory";
  let description = [{
    Each load becomes a copy into a slot of a ring, and what used the load reads
    that slot. The loads of one block of K share a ring. There is still one thread
    of control, which fills each slot and then reads it.
  }];
}

def SpecializeWarps : Fp8gemm_Lowering<"specialize-warps"> {
  let summary = "Splits a launch into loaders and consumers";
  let description = [{
    One warp starts the TMA loads, one copies the scales, and the consumers do all
    else. Each role is a copy of the loop nest, without what it does not need. A
    launch that would lose [the order of its memory
    accesses](compiler.md#the-order-of-memory-accesses) is refused.
  }];
}

def LowerTileLoop : Fp8gemm_Lowering<"lower-tile-loop"> {
  let summary = "Makes the kernel persistent: deals out the tiles and sizes the grid";
  let description = [{
    The tiles of all groups are numbered in turn, and each `for_each_tile` becomes a
    loop in which cluster c of C takes tiles c, c + C, c + 2C and so on. Under
    `dynamic`, each tile after the first is claimed from a counter. This is the only
    pass that reads group metadata, or knows the order of tiles.
  }];
}

def PrefetchWeights : Fp8gemm_Lowering<"prefetch-weights"> {
  let summary = "Asks L2 for the start of a streamed matrix, first thing in the kernel";
  let description = [{
    A kernel takes half a microsecond to set up its barriers and find its first
    tile, in which device memory would be idle. So each CTA begins by prefetching the
    first blocks of K of some rows of the matrix that is loaded with `streaming`.
    All CTAs share L2, so those need not be its own rows.
  }];
}

def LowerRings : Fp8gemm_Lowering<"lower-rings"> {
  let summary = "Implements rings with mbarriers";
  let description = [{
    Each slot has a barrier that says it is full, and one that says it is free.
    Their arrival and byte counts follow from what the roles do with the slot.
  }];
}

def LowerCopies : Fp8gemm_Lowering<"lower-copies"> {
  let summary = "Implements copies with TMA and cp.async";
  let description = [{
    `copy_in` and `copy_out` become TMA transfers, and the host gets a tensor map
    for each. `copy_scales` becomes `cp.async`, which takes any strides; a large
    tile's scales go as one bulk copy where they are adjacent and aligned.
  }];
}

def PeekAhead : Fp8gemm_Lowering<"peek-ahead"> {
  let summary = "Tests the next slot's barrier while a product is in flight";
  let description = [{
    The slot is nearly always full by then, and the wait at the top of the K loop
    can be skipped. That takes its latency out from between two WGMMAs.
  }];
}

def DistributeFragments : Fp8gemm_Lowering<"distribute-fragments"> {
  let summary = "Turns each piece into the scalars that one thread holds of it";
  let description = [{
    A piece of 64 by N elements becomes the N/2 scalars that each thread of a
    warpgroup holds, in the layout of WGMMA's accumulator. Arithmetic is repeated
    for each scalar, `mma.start` becomes four WGMMAs, and loads and stores get each
    thread's addresses.
  }];
}

def SeparatePromotions : Fp8gemm_Lowering<"separate-promotions"> {
  let summary = "Keeps ptxas from mistaking one piece's first promotion for another's";
  let description = [{
    Pieces share the registers of their product. If they also share a scale and the
    K loop runs at most once, their promotions are the same instruction, and ptxas
    can overlook the WGMMA between them. So each piece's accumulator starts from a
    zero that ptxas cannot know to be equal to the others.
  }];
}

def LowerRoles : Fp8gemm_Lowering<"lower-roles"> {
  let summary = "Sends each warp to its role, with that role's share of registers";
  let description = [{
    The roles become branches on the warp's index. The consumers come first, and the
    other roles share the last warpgroup. Where the consumers need more registers
    than they start with, `setmaxnreg` moves some to them from that warpgroup.
  }];
}

def OutlineKernels : Pass<"fp8gemm-outline-kernels", "::mlir::ModuleOp"> {
  let dependentDialects = Fp8gemm_KernelDialects;
  let summary = "Moves the body of each launch into a kernel";
  let description = [{
    The kernel is named after the function, and goes in a `gpu.module`. The values
    that the body took from the host become its parameters, and a `launch_kernel`
    stays behind.
  }];
}

def SpinWaits : Pass<"fp8gemm-spin-waits", "::mlir::gpu::GPUModuleOp"> {
  let dependentDialects = Fp8gemm_KernelDialects;
  let summary = "Lowers the waits whose time limit is zero so that they never sleep";
  let description = [{
    Upstream's wait on an mbarrier always has a time limit, which ptxas turns into a
    sleep. A warp wakes from that too late for a loader or a consumer. So a wait
    whose limit is zero becomes a loop with no limit.
  }];
}

#endif // FP8GEMM_CONVERSION_PASSES_TD
