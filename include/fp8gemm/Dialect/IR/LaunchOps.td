// The host's side of a kernel, and the ops that stand in for memory while
// level 2 is being lowered.

#ifndef FP8GEMM_LAUNCH_OPS_TD
#define FP8GEMM_LAUNCH_OPS_TD

include "fp8gemm/Dialect/IR/TileOps.td"
include "mlir/IR/SymbolInterfaces.td"

class Fp8gemm_UpstreamType<string cppType, string summary>
    : Type<CPred<"::llvm::isa<" # cppType # ">($_self)">, summary, cppType>;
def Fp8gemm_TensorMap : Fp8gemm_UpstreamType<
    "::mlir::nvgpu::TensorMapDescriptorType", "tensor map">;
def Fp8gemm_Barriers : Fp8gemm_UpstreamType<
    "::mlir::nvgpu::MBarrierGroupType", "group of mbarriers">;

class Fp8gemm_FixedType<string builder, string summary>
    : Type<CPred<"$_self == " # !subst("$_builder.getContext()", "$_self.getContext()", builder)>,
           summary>,
      BuildableType<builder>;
def Fp8gemm_GlobalPointer : Fp8gemm_FixedType<
    "::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), 1)",
    "pointer to global memory">;
def Fp8gemm_SharedMemory : Fp8gemm_FixedType<
    "::mlir::fp8gemm::getSharedMemoryType($_builder.getContext())",
    "memref<0xi8, 3>">;

def Fp8gemm_LaunchOp : Fp8gemm_Op<"launch", [
    SingleBlock, NoTerminator, RecursiveMemoryEffects]> {
  let summary = "Runs its body on the GPU";
  let description = [{
    The body may use values from the host, which become the kernel's parameters
    when it is outlined. Its control flow is `scf.for` and `scf.if`. Once tiles
    and stores have been dealt out to roles, it may be `scf.while` too. Passes
    fill in the grid, the threads and the shared memory as they settle them, and
    note when the schedule's unrolling has been done.

    ```mlir
    fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 4> {
      ...
    }
    ```
  }];
  let arguments = (ins
    Fp8gemm_ScheduleAttr:$schedule,
    Optional<I32>:$grid,
    OptionalAttr<ConfinedAttr<I32Attr, [IntPositive]>>:$threads,
    OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$shared_bytes,
    UnitAttr:$unrolled);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $schedule oilist(`grid` $grid | `threads` $threads | `shared` $shared_bytes
                     | `unrolled` $unrolled)
    attr-dict-with-keyword $region
  }];
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "ScheduleAttr":$schedule)>];
  let hasRegionVerifier = 1;
}

def Fp8gemm_LaunchThreadsOp : Fp8gemm_Op<"launch_threads", [
    SingleBlock, NoTerminator, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "Runs its body on each thread of a grid";
  let description = [{
    The launch of a memory-bound op, which has neither a schedule nor roles. As
    with `fp8gemm.launch`, what it uses from the host becomes its parameters.
    A CTA has a power of two of threads, from 32 to 1024.

    ```mlir
    fp8gemm.launch_threads grid %ctas threads 128 shared 0 {
      ...
    }
    ```
  }];
  let arguments = (ins
    I32:$grid,
    ConfinedAttr<I32Attr, [IntPositive]>:$threads,
    ConfinedAttr<I32Attr, [IntNonNegative]>:$shared_bytes);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `grid` $grid `threads` $threads `shared` $shared_bytes attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// Reductions over a CTA need a power of two of whole warps.
    static LogicalResult verifyThreads(int64_t count, Operation *op);
  }];
}

def Fp8gemm_LaunchKernelOp : Fp8gemm_Op<"launch_kernel", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches an outlined kernel";
  let description = "Each becomes one launch of the launch plan.";
  let arguments = (ins
    SymbolRefAttr:$kernel,
    OptionalAttr<Fp8gemm_ScheduleAttr>:$schedule,
    I32:$grid,
    ConfinedAttr<I32Attr, [IntPositive]>:$threads,
    ConfinedAttr<I32Attr, [IntNonNegative]>:$shared_bytes,
    Variadic<AnyTypeOf<[I32, I64, Fp8gemm_GlobalPointer, Fp8gemm_TensorMap]>>:$parameters);
  let assemblyFormat = [{
    $kernel (`unscheduled`) : ($schedule^)?
    `grid` $grid `threads` $threads `shared` $shared_bytes
    `(` $parameters `)` attr-dict (`:` type($parameters)^)?
  }];
}

def Fp8gemm_DependentOp : Fp8gemm_Op<"dependent", [
    SingleBlock, NoTerminator, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "Lets each launch in its body start while the one before it ends";
  let description = [{
    A kernel still waits for the earlier one before it touches memory, so only
    its set-up overlaps. This does not apply to the first kernel of a call, for
    which the caller decides.

    Two keywords let more overlap. Each needs a kernel of the same call that is
    sure to run just before.

    | Keyword | Meaning | The earlier kernel must not |
    |---|---|---|
    | `concurrent` | A `launch_threads` does its work first, and waits last. | Write what it touches, or read what it writes |
    | `prefetch` | A matmul's tile loader starts on B without waiting. The scale loader takes over A. | Write B, the ids or the groups |
  }];
  let arguments = (ins UnitAttr:$concurrent, UnitAttr:$prefetch);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
    "oilist(`concurrent` $concurrent | `prefetch` $prefetch) attr-dict-with-keyword $region";
  let extraClassDeclaration = [{
    /// Whether `op` lies in one that has `prefetch`.
    static bool prefetches(Operation *op) {
      auto dependent = op->getParentOfType<DependentOp>();
      return dependent && dependent.getPrefetch();
    }
  }];
}

def Fp8gemm_SmCountOp : Fp8gemm_Op<"sm_count", [Pure]> {
  let summary = "The number of SMs that launches may use";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Fp8gemm_AddressOp : Fp8gemm_Op<"address", [Pure]> {
  let summary = "The address of an argument's first element";
  let description = [{
    `written` says that a kernel writes through it, and `aligned` that it must be
    a multiple of 16 bytes.
  }];
  let arguments = (ins AnyStridedMemRef:$source, UnitAttr:$written, UnitAttr:$aligned);
  let results = (outs Fp8gemm_GlobalPointer:$result);
  let assemblyFormat =
    "(`written` $written^)? (`aligned` $aligned^)? $source attr-dict `:` type($source)";
}

def Fp8gemm_CounterOp : Fp8gemm_Op<"counter"> {
  let summary = "The address of an i32 in the caller's workspace";
  let description = [{
    It is zero when a launch starts, and the launch must leave it so. No two
    counters of a launch have the same address.
  }];
  let results = (outs Res<Fp8gemm_GlobalPointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict";
}

def Fp8gemm_TensorMapOp : Fp8gemm_Op<"tensor_map", [Pure, SameVariadicOperandSize]> {
  let summary = "A view of an argument for TMA";
  let description = [{
    The offset from the first element, the sizes and the strides count elements,
    outermost first. The result's type gives the box and the swizzle.
  }];
  let arguments = (ins
    AnyStridedMemRef:$source, I64:$offset, Variadic<I64>:$sizes,
    Variadic<I64>:$strides, UnitAttr:$written);
  let results = (outs Fp8gemm_TensorMap:$result);
  let assemblyFormat = [{
    (`written` $written^)? $source `offset` $offset `sizes` `[` $sizes `]`
    `strides` `[` $strides `]` attr-dict `:` type($source) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Fp8gemm_SharedMemoryOp : Fp8gemm_Op<"shared_memory", [Pure]> {
  let summary = "The CTA's dynamic shared memory";
  let results = (outs Fp8gemm_SharedMemory:$result);
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Fp8gemm_BufferAtOp : Fp8gemm_Op<"buffer_at", [Pure, Fp8gemm_InLaunch]> {
  let summary = "The buffer at a byte offset in shared memory";
  let arguments = (ins I32:$offset);
  let results = (outs Fp8gemm_BufferType:$result);
  let assemblyFormat = "$offset attr-dict `:` type($result)";
}

def Fp8gemm_SlotAtOp : Fp8gemm_Op<"slot_at", [Pure, Fp8gemm_InLaunch]> {
  let summary = "The slot whose filling the given mbarrier tracks";
  let arguments = (ins Fp8gemm_Barriers:$barriers, Index:$index);
  let results = (outs Fp8gemm_SlotType:$result);
  let assemblyFormat =
    "$barriers `[` $index `]` attr-dict `:` qualified(type($barriers))";
}

#endif // FP8GEMM_LAUNCH_OPS_TD
