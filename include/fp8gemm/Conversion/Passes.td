// The passes from each level to the next, in the order in which they run.

#ifndef FP8GEMM_CONVERSION_PASSES_TD
#define FP8GEMM_CONVERSION_PASSES_TD

include "fp8gemm/Transforms/Step.td"

defvar Fp8gemm_KernelDialects = [
  "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
  "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect", "::mlir::nvgpu::NVGPUDialect",
  "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect"
];

class Fp8gemm_Lowering<string name> : Fp8gemm_Step<name> {
  let dependentDialects = Fp8gemm_KernelDialects;
}

def Tile : Fp8gemm_Lowering<"tile"> {
  let summary = "Turns each scheduled matmul on memrefs into a loop over tiles";
}

def HoistScales : Fp8gemm_Lowering<"hoist-scales"> {
  let summary = "Copies a tile's 128x128 scales for all of K before its loop";
}

def StageOperands : Fp8gemm_Lowering<"stage-operands"> {
  let summary = "Passes operands and scales through rings in shared memory";
  let description = [{
    The loads of one block share a ring. There is still one thread of control,
    which fills each slot and then reads it.
  }];
}

def SpecializeWarps : Fp8gemm_Lowering<"specialize-warps"> {
  let summary = "Splits a launch into loaders and consumers";
  let description = [{
    Each role is a copy of the loop nest, without what it does not need.
  }];
}

def LowerTileLoop : Fp8gemm_Lowering<"lower-tile-loop"> {
  let summary = "Makes the kernel persistent: deals out the tiles and sizes the grid";
  let description = [{
    This is the only pass that reads group metadata, or knows the order of tiles.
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
}

def SeparatePromotions : Fp8gemm_Lowering<"separate-promotions"> {
  let summary = "Keeps ptxas from mistaking one piece's first promotion for another's";
}

def LowerRoles : Fp8gemm_Lowering<"lower-roles"> {
  let summary = "Sends each warp to its role, with that role's share of registers";
}

def OutlineKernels : Pass<"fp8gemm-outline-kernels", "::mlir::ModuleOp"> {
  let dependentDialects = Fp8gemm_KernelDialects;
  let summary = "Moves the body of each launch into a kernel";
}

def SpinWaits : Pass<"fp8gemm-spin-waits", "::mlir::gpu::GPUModuleOp"> {
  let dependentDialects = Fp8gemm_KernelDialects;
  let summary = "Lowers the waits whose time limit is zero so that they never sleep";
}

#endif // FP8GEMM_CONVERSION_PASSES_TD
