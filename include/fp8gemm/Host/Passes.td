// The passes that turn level 0 ops on memrefs into calls to the runtime, in the
// order in which they run. The calls are those of fp8gemm-c/Host.h.

#ifndef FP8GEMM_HOST_PASSES_TD
#define FP8GEMM_HOST_PASSES_TD

include "mlir/Pass/PassBase.td"

class Fp8gemm_HostPass<string name> : Pass<"fp8gemm-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

def DropArgumentResults : Pass<"fp8gemm-drop-argument-results", "::mlir::ModuleOp"> {
  let summary = "Removes each result that is one of its function's arguments";
  let description = [{
    Upstream does this for private functions only. Its deallocation would then
    have the host copy such a result, perhaps out of device memory. An argument that
    was collapsed and then expanded to its own shape counts too.
  }];
  let dependentDialects = ["::mlir::memref::MemRefDialect"];
}

def GroupExpertLayers : Pass<"fp8gemm-group-expert-layers", "::mlir::ModuleOp"> {
  let summary = "Puts the ops of each expert layer side by side";
  let description = [{
    Adjacent ops of a layer are compiled together, which lets the compiler sort
    tokens for them. An op moves down to the next one of its layer, unless
    something in between may change what it reads. On tensors, each value between
    them also gets a `tensor.empty` of its own.
  }];
}

def OffloadLinalg : Pass<"fp8gemm-offload-linalg", "::mlir::func::FuncOp"> {
  let summary = "Sends the linalg ops among kernels to the device, and names what stays";
  let description = [{
    In a function that has level 0 ops, it marks each linalg op and each copy that a
    kernel can do with `fp8gemm.on_device`. The later passes treat those as they do level 0
    ops. Any other work on memory gets a remark that says why it runs on the host.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
  let options = [
    Option<"forbidHostWork", "forbid-host-work", "bool", "false",
           "Makes each of those remarks an error">
  ];
}

def InsertWaits : Fp8gemm_HostPass<"insert-waits"> {
  let summary = "Makes the host wait for the stream before it touches memory";
  let description = [{
    A launch only queues its kernels. Every other op that may read or write
    memory gets a wait before it, unless there has been no launch since the
    last. A function whose work is all in kernels never waits.
  }];
}

def PlaceBuffers : Fp8gemm_HostPass<"place-buffers"> {
  let summary = "Puts the buffers that kernels use where a GPU can reach them";
  let description = [{
    A `memref.alloc` that only kernels touch gets device memory. One that the
    host touches too, or that leaves its function, gets managed memory, and so
    does a copy of each constant. Arguments are the caller's to place.
  }];
}

def EmbedKernels : Fp8gemm_HostPass<"embed-kernels"> {
  let summary = "Compiles each level 0 op, and calls the runtime in its place";
  let description = [{
    The artifact becomes a global of the module. Ops that are alike share one.
    Adjacent ops of an expert layer make a single artifact, and the buffers
    between them move into its workspace.
  }];
  let options = [
    Option<"expectedM", "expected-m", "int64_t", "0",
           "The likely value of a dynamic M; 0 leaves it to each op">,
    Option<"smLimit", "sm-limit", "int64_t", "0",
           "The most SMs that a launch will be allowed; 0 means all">,
    Option<"tuningFile", "tuning-file", "std::string", "",
           "Measured winners, which override the cost model">
  ];
}

def LowerDynamicReshapes : Pass<"fp8gemm-lower-dynamic-reshapes", "::mlir::ModuleOp"> {
  let summary = "Lowers each `memref.expand_shape` of one size into several dynamic ones";
  let description = [{
    Such a reshape gives a matmul's rows back the shape [B,S]. MLIR 22's
    `expand-strided-metadata` crashes on it.
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect", "::mlir::memref::MemRefDialect"];
}

#endif // FP8GEMM_HOST_PASSES_TD
