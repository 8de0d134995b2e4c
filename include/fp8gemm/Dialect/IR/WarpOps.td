// Level 2: warps with roles, the rings between them, and asynchronous work.

#ifndef FP8GEMM_WARP_OPS_TD
#define FP8GEMM_WARP_OPS_TD

include "fp8gemm/Dialect/IR/TileOps.td"

def Fp8gemm_Shared : Resource<"::mlir::fp8gemm::SharedResource">;
def Fp8gemm_ReadBuffer : Arg<Fp8gemm_BufferType, "", [MemRead<Fp8gemm_Shared>]>;
def Fp8gemm_WrittenBuffer : Arg<Fp8gemm_BufferType, "", [MemWrite<Fp8gemm_Shared>]>;

class Fp8gemm_SlotAccess<list<string> overrides>
    : DeclareOpInterfaceMethods<Fp8gemm_SlotAccessOpInterface, overrides>;

def Fp8gemm_RoleOp : Fp8gemm_DeviceOp<"role", [
    SingleBlock, NoTerminator, RecursiveMemoryEffects, HasParent<"LaunchOp">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "A thread of control that runs beside the launch's other roles";
  let description = [{
    A `consumer` is a warpgroup, and any other role a single warp. A role may
    run in several replicas; the body receives the index of its own. Roles meet
    only through rings.

    A consumer `on tiles` is written as if it were the only one: a vector of the
    tile's shape stands for the whole tile, and the replicas have yet to divide
    it. `on pieces`, each vector is the replica's own. This is inferred if it is
    left out.

    ```mlir
    fp8gemm.role consumer x 2 on pieces {
    ^bb0(%replica: i32):
      ...
    }
    ```
  }];
  let arguments = (ins
    Fp8gemm_RoleKind:$kind,
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<4>]>:$replicas,
    OptionalAttr<Fp8gemm_Granularity>:$granularity);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
    "$kind `x` $replicas (`on` $granularity^)? attr-dict-with-keyword $region";
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "RoleKind":$kind, "int64_t":$replicas,
                                 CArg<"GranularityAttr", "{}">:$granularity)>];
  let extraClassDeclaration = [{
    Value getReplica() { return getBody()->getArgument(0); }
    bool isConsumer() { return getKind() == RoleKind::Consumer; }
    /// Whether a value of this type stands for the whole tile here.
    bool isWholeTile(Type type);
    int64_t getWarpsPerReplica();
    int64_t getWarpCount() { return getReplicas() * getWarpsPerReplica(); }
  }];
}

def Fp8gemm_RingOp : Fp8gemm_DeviceOp<"ring", [HasParent<"LaunchOp">]> {
  let summary = "A queue in shared memory";
  let description = [{
    Writers `acquire` the next slot, fill it and `commit` it. Readers `wait` for
    it, read it and `release` it. A slot is full when every role that writes the
    ring has committed, and free when every role that reads it has released.
    Arrival and byte counts follow from that.

    With `copies 2` there are two rings, and replica i of each role uses ring i.
    `offsets` is set by allocation: where the slots of each buffer start, and
    then the barriers.

    ```mlir
    %ring = fp8gemm.ring : <4 x [<128x128xf8E4M3FN, swizzle = 128>, <128xf32>]>
    ```
  }];
  let arguments = (ins
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<4>]>, "1">:$copies,
    OptionalAttr<DenseI64ArrayAttr>:$offsets);
  let results = (outs Res<Fp8gemm_RingType, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    (`copies` $copies^)? (`offsets` $offsets^)? attr-dict `:` type($result)
  }];
}

class Fp8gemm_TakeSlotOp<string mnemonic> : Fp8gemm_DeviceOp<mnemonic, [
    SameVariadicOperandSize, InferTypeOpAdaptor,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let arguments = (ins
    Fp8gemm_RingType:$ring, Optional<I32>:$stage, Optional<I1>:$phase);
  let results = (outs Fp8gemm_SlotType:$slot, Variadic<Fp8gemm_BufferType>:$buffers);
  let assemblyFormat = "$ring (`at` $stage^ `,` $phase)? attr-dict `:` type($ring)";
  let builders = [OpBuilder<(ins "Value":$ring), [{
    build($_builder, $_state, ring, Value(), Value());
  }]>];
}

class Fp8gemm_ReturnSlotOp<string mnemonic> : Fp8gemm_DeviceOp<mnemonic> {
  let arguments = (ins Fp8gemm_SlotType:$slot);
  let assemblyFormat = "$slot attr-dict";
}

def Fp8gemm_AcquireOp : Fp8gemm_TakeSlotOp<"ring.acquire"> {
  let summary = "Waits until the next slot is free";
  let description = [{
    `at %stage, %phase` says which slot is next, and whether the role has gone
    round the ring an odd number of times. A pass adds it.
  }];
}

def Fp8gemm_CommitOp : Fp8gemm_ReturnSlotOp<"ring.commit"> {
  let summary = "Hands a slot to its readers, once the copies into it have landed";
}

def Fp8gemm_WaitOp : Fp8gemm_TakeSlotOp<"ring.wait"> {
  let summary = "Waits until the next slot is full";
}

def Fp8gemm_ReleaseOp : Fp8gemm_ReturnSlotOp<"ring.release"> {
  let summary = "Hands a slot back to its writers";
}

def Fp8gemm_CopyInOp : Fp8gemm_DeviceOp<"copy_in", [
    AttrSizedOperandSegments,
    Fp8gemm_SlotAccess<["getRoleKind", "getArrival", "countBytes", "writesOtherCtas"]>]> {
  let summary = "Starts a TMA load of a tile";
  let description = [{
    The asynchronous form of `fp8gemm.load`. With `multicast`, every CTA of the
    cluster asks for the same tile, and each loads a part of it for all. Of
    each 64 rows, those that start at or after `until` are left as they were. With
    `streaming`, L2 drops the tile before any other data. A `late` copy is the
    scale loader's, for when the tile loader does not wait for the previous kernel.
  }];
  let arguments = (ins
    Arg<Fp8gemm_MemRef<Fp8gemm_WeightTypes>, "", [MemRead]>:$source,
    Variadic<I32>:$indices,
    Fp8gemm_WrittenBuffer:$buffer,
    Fp8gemm_SlotType:$slot,
    Optional<I32>:$row_end,
    UnitAttr:$multicast,
    UnitAttr:$streaming,
    UnitAttr:$late);
  let assemblyFormat = [{
    (`multicast` $multicast^)? (`streaming` $streaming^)? (`late` $late^)?
    $source `[` $indices `]` (`until` $row_end^)?
    `to` $buffer `of` $slot attr-dict `:` type($source) `,` qualified(type($buffer))
  }];
  let extraClassDeclaration = [{
    Value getRow() { return getIndices().drop_back().back(); }
  }];
}

def Fp8gemm_CopyRowsOp : Fp8gemm_DeviceOp<"copy_rows", [
    Fp8gemm_SlotAccess<["getRoleKind", "getArrival"]>]> {
  let summary = "Starts a copy of up to 64 rows of a tile, wherever each lies";
  let description = [{
    The asynchronous form of a `fp8gemm.load` from a `fp8gemm.gather_rows`,
    which TMA cannot do. It fills the buffer's rows from `first` on, if that row
    of the tile lies before `until`. Rows past `until` repeat the last one.

    ```mlir
    fp8gemm.copy_rows %sorted[%row, %k] first 64 until %row_end to %buffer of %slot
        : memref<?x1024xf8E4M3FN>, <128x128xf8E4M3FN, swizzle = 128>
    ```
  }];
  let arguments = (ins
    Arg<Fp8gemm_MemRef<Fp8gemm_InputTypes, [2]>, "", [MemRead]>:$source,
    I32:$row, I32:$column,
    ConfinedAttr<I32Attr, [IntNonNegative]>:$first,
    Optional<I32>:$row_end,
    Fp8gemm_WrittenBuffer:$buffer,
    Fp8gemm_SlotType:$slot);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` `first` $first (`until` $row_end^)?
    `to` $buffer `of` $slot attr-dict `:` type($source) `,` type($buffer)
  }];
}

def Fp8gemm_CopyScalesOp : Fp8gemm_DeviceOp<"copy_scales", [
    Fp8gemm_SlotAccess<["getRoleKind", "getArrival"]>]> {
  let summary = "Starts a copy of the scales of a tile";
  let description = [{
    The asynchronous form of `fp8gemm.load_scales`. With `blocks`, the buffer
    gets the scales of that many blocks of K, one block's after another's.
    The buffer holds `f32`, the source's own type, or words of exponents.
  }];
  let arguments = !con(Fp8gemm_ScaleSource, (ins
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$blocks,
    Fp8gemm_WrittenBuffer:$buffer,
    Fp8gemm_SlotType:$slot));
  let assemblyFormat = [{
    custom<Scaling>($scaling) `` $source `[` $indices `]` `step` $step
    (`blocks` $blocks^)? `to` $buffer `of` $slot attr-dict `:` type($source) `,` qualified(type($buffer))
  }];
}

def Fp8gemm_CopyOutOp : Fp8gemm_DeviceOp<"copy_out", [
    AttrSizedOperandSegments, Fp8gemm_SlotAccess<["getRoleKind"]>,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Stores a buffer by TMA";
  let description = [{
    As `fp8gemm.store`. When it returns, the buffer may be overwritten.
  }];
  let arguments = !con(
    (ins Fp8gemm_BufferType:$value), Fp8gemm_StoreDestination);
  let assemblyFormat = Fp8gemm_StoreFormat;
}

def Fp8gemm_ClearOp : Fp8gemm_DeviceOp<"clear", [AttrSizedOperandSegments]> {
  let summary = "Stores a tile of zeros, which needs no buffer";
  let description = [{
    As `fp8gemm.store`, but one warp does it.

    ```mlir
    fp8gemm.clear 64 x 128 of %d[%row, %column] until %row_end : memref<?x256xbf16>
    ```
  }];
  let arguments = (ins
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<256>]>:$rows,
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<256>]>:$columns,
    Arg<Fp8gemm_MemRef<Fp8gemm_FloatTypes>, "", [MemWrite]>:$destination,
    Variadic<I32>:$indices, Optional<I32>:$row_end);
  let assemblyFormat = [{
    $rows `x` $columns `of` $destination `[` $indices `]` (`until` $row_end^)?
    attr-dict `:` type($destination)
  }];
}

class Fp8gemm_MmaStartBase<string mnemonic, list<Trait> traits = []>
    : Fp8gemm_DeviceOp<mnemonic, traits # [
    Fp8gemm_MmaStartOpInterface, Fp8gemm_SlotAccess<["getEndOfUse"]>, Fp8gemm_Shifts,
    OptionalTypesMatchWith<"the registers have the type of the product",
      "result", "registers", "::llvm::cast<PendingType>($_self).getResult()">]> {
  dag factors = (ins
    Fp8gemm_ReadBuffer:$lhs, I32:$lhs_row,
    Fp8gemm_ReadBuffer:$rhs, I32:$rhs_row);
  let results = (outs Fp8gemm_PendingType:$result);
  string factorsFormat = "$lhs `[` $lhs_row `]` `,` $rhs `[` $rhs_row `]`";
  string lastFormat = !strconcat(
    "(`in` $registers^)?", Fp8gemm_RangeOfKFormat,
    "attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)");
}

def Fp8gemm_MmaStartOp : Fp8gemm_MmaStartBase<"mma.start"> {
  let summary = "Starts a `fp8gemm.dot` of rows of two buffers";
  let description = [{
    The product takes as many rows of each buffer as its shape needs, from the
    given one, a multiple of 8. It is formed `in` the registers of the given
    value, which is the addend with `accumulate`, and otherwise is overwritten.

    ```mlir
    %pending = fp8gemm.mma.start %a[%row], %b[%column]
        : <128x128xf8E4M3FN, swizzle = 128>, <128x128xf8E4M3FN, swizzle = 128>
        -> <vector<64x128xf32>>
    %product = fp8gemm.mma.wait %pending : <vector<64x128xf32>>
    ```
  }];
  let arguments = !con(
    factors, (ins Optional<Fp8gemm_Total>:$registers, UnitAttr:$accumulate), Fp8gemm_RangeOfK);
  let assemblyFormat = factorsFormat # "(`accumulate` $accumulate^)?" # lastFormat;
}

def Fp8gemm_MmaStartPackedOp
    : Fp8gemm_MmaStartBase<"mma.start_packed", [AttrSizedOperandSegments]> {
  let summary = "Starts a `fp8gemm.dot` whose left operand is a `fp8gemm.unpack`";
  let description = [{
    As `fp8gemm.mma.start`, with no addend. Each thread reads its words of the
    left buffer and expands them in its registers, from where WGMMA takes them.
    The `exponents` have a word for each row of that buffer.

    ```mlir
    %pending = fp8gemm.mma.start_packed<mxfp4> %b[%row], %a[%column]
        exponents(%exponents : !fp8gemm.buffer<128xi32>)
        : <128x16xi32, swizzle = 64>, <16x128xf8E4M3FN, swizzle = 128> -> <vector<64x16xf32>>
    ```
  }];
  let arguments = !con(factors, (ins
    Arg<Optional<Fp8gemm_BufferType>, "", [MemRead<Fp8gemm_Shared>]>:$exponents,
    Optional<Fp8gemm_Total>:$registers, Fp8gemm_PackingAttr:$packing), Fp8gemm_RangeOfK);
  let assemblyFormat = "`` $packing" # factorsFormat
    # "(`exponents` `(` $exponents^ `:` type($exponents) `)`)?" # lastFormat;
}

// The read keeps it ahead of the release of the buffers.
def Fp8gemm_MmaWaitOp : Fp8gemm_Op<"mma.wait", [
    Fp8gemm_InLaunch, MemoryEffects<[MemRead<Fp8gemm_Shared>]>, Fp8gemm_PiecewiseOpInterface,
    TypesMatchWith<"the result is what was pending", "pending", "result",
                   "::llvm::cast<PendingType>($_self).getResult()">]> {
  let summary = "Waits for a product";
  let arguments = (ins Fp8gemm_PendingType:$pending);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat = "$pending attr-dict `:` type($pending)";
}

def Fp8gemm_ReadScalesOp : Fp8gemm_DeviceOp<"read_scales", [
    Fp8gemm_SlotAccess<["getEndOfUse"]>, Fp8gemm_Shifts]> {
  let summary = "A `fp8gemm.spread` of the scales in a buffer";
  let description = [{
    `run` neighbours share a scale: position i along the axis gets scale
    `(first + i) / run`. `first` is a multiple of the result's size along the axis.
    Scales of 16 bits are widened.

    ```mlir
    %scales = fp8gemm.read_scales %buffer[%first] run 64 over columns
        : <3xf32> -> vector<64x192xf32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_ReadBuffer:$buffer, I32:$first,
    ConfinedAttr<I32Attr, [IntPositive]>:$run, Fp8gemm_Axis:$axis);
  let results = (outs Fp8gemm_SpreadScales:$result);
  let assemblyFormat = [{
    $buffer `[` $first `]` `run` $run `over` $axis attr-dict
    `:` type($buffer) `->` type($result)
  }];
}

def Fp8gemm_WriteOp : Fp8gemm_DeviceOp<"write", [Fp8gemm_SlotAccessOpInterface]> {
  let summary = "Writes a value in registers to a buffer of its shape";
  let description = [{
    A value of 16-bit elements may be written `transposed`: its columns become
    the buffer's rows.
  }];
  let arguments = (ins
    Fp8gemm_Vector<2, Fp8gemm_FloatTypes>:$value,
    Fp8gemm_WrittenBuffer:$buffer, UnitAttr:$transposed);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $value `to` $buffer attr-dict `:` type($value) `,` type($buffer)
  }];
}

def Fp8gemm_WriteNumberOp : Fp8gemm_DeviceOp<"write_number", [
    Fp8gemm_SlotAccess<["getRoleKind"]>]> {
  let summary = "Writes an integer, the same on every lane, to a buffer of one";
  let arguments = (ins I32:$value, Fp8gemm_WrittenBuffer:$buffer);
  let assemblyFormat = "$value `to` $buffer attr-dict `:` type($buffer)";
}

def Fp8gemm_ReadNumberOp : Fp8gemm_DeviceOp<"read_number", [
    Fp8gemm_SlotAccess<["getRoleKind"]>]> {
  let summary = "Reads the integer in a buffer";
  let arguments = (ins Fp8gemm_ReadBuffer:$buffer);
  let results = (outs I32:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Fp8gemm_ScatterOp : Fp8gemm_DeviceOp<"scatter", [
    Fp8gemm_SlotAccess<["getArrival", "countBytes", "writesOtherCtas"]>]> {
  let summary = "Starts sending slices of a piece to the CTAs of the cluster";
  let description = [{
    The piece's columns are cut into slices as wide as the buffer. Slice i goes
    to the CTA of rank i, into the layer of its buffer that has the sender's rank.
    There may be fewer slices than CTAs.

    ```mlir
    fp8gemm.scatter %total to %buffer of %slot : vector<64x128xf32>, <4x64x32xf32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Total:$value,
    Fp8gemm_WrittenBuffer:$buffer,
    Fp8gemm_SlotType:$slot);
  let assemblyFormat =
    "$value `to` $buffer `of` $slot attr-dict `:` type($value) `,` type($buffer)";
  let extraClassDeclaration = [{
    int64_t getShareCount() {
      return getValue().getType().getDimSize(1) / getBuffer().getType().getColumns();
    }
  }];
}

def Fp8gemm_GatherOp : Fp8gemm_DeviceOp<"gather", [Fp8gemm_SlotAccess<["needsReleaseFence"]>]> {
  let summary = "Adds up the layers of a buffer, from the first to the last";
  let description = "Where the condition is false, it reads nothing and gives zero.";
  let arguments = (ins
    Fp8gemm_ReadBuffer:$buffer, I1:$condition);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat =
    "$buffer `if` $condition attr-dict `:` type($buffer) `->` type($result)";
}

def Fp8gemm_WriteMaxOp : Fp8gemm_DeviceOp<"write_max", [Fp8gemm_SlotAccessOpInterface]> {
  let summary = "Writes the largest of each column of a piece, warp by warp";
  let description = [{
    The buffer has a layer for each column. In it, each consumer has a row, with
    an entry for each of its warps.

    ```mlir
    fp8gemm.write_max %piece to %buffer[%replica] : vector<64x16xf32>, <16x2x4xf32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Total:$value,
    Fp8gemm_WrittenBuffer:$buffer, I32:$row);
  let assemblyFormat =
    "$value `to` $buffer `[` $row `]` attr-dict `:` type($value) `,` type($buffer)";
}

def Fp8gemm_ReadMaxOp : Fp8gemm_DeviceOp<"read_max", [Fp8gemm_SlotAccessOpInterface]> {
  let summary = "Gives each element the largest entry of its column's layer";
  let arguments = (ins Fp8gemm_ReadBuffer:$buffer);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
}

#endif // FP8GEMM_WARP_OPS_TD
