// Level 1: the work on one tile, in sequence, on builtin vectors.

#ifndef FP8GEMM_TILE_OPS_TD
#define FP8GEMM_TILE_OPS_TD

include "fp8gemm/Dialect/IR/Attributes.td"
include "fp8gemm/Dialect/IR/Interfaces.td"
include "fp8gemm/Dialect/IR/Types.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// An op that only a GPU can execute.
def Fp8gemm_InLaunch : NativeOpTrait<"InLaunch"> {
  let cppNamespace = "::mlir::fp8gemm";
}

def Fp8gemm_Transposes : DeclareOpInterfaceMethods<Fp8gemm_TransposableOpInterface, ["transpose"]>;
def Fp8gemm_Shifts : DeclareOpInterfaceMethods<Fp8gemm_PiecewiseOpInterface, ["shiftToPiece"]>;

class Fp8gemm_DeviceOp<string mnemonic, list<Trait> traits = []>
    : Fp8gemm_Op<mnemonic, traits # [Fp8gemm_InLaunch]> {
  let hasVerifier = 1;
}

def Fp8gemm_ForEachTileOp : Fp8gemm_DeviceOp<"for_each_tile", [
    SingleBlock, NoTerminator, RecursiveMemoryEffects, AttrSizedOperandSegments,
    ParentOneOf<["LaunchOp", "RoleOp"]>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Runs its body once for each tile of the output";
  let description = [{
    The launch's schedule gives the size of a tile. Which CTA takes which tile,
    and in what order, is left to the lowering. The body receives the tile's
    group, its first row and column, the row at which its group ends, and its
    range of K. To keep a cluster in step, a tile may lie wholly outside the
    output; but where rows are grouped, its first row is in its group. Under
    `halve_tail` the rows of any tile may end early.

    With `padding`, the tiles cover the rows that belong to no group instead, but
    for those that `keep_tail` exempts, as in `fp8gemm.grouped_matmul`.
    `groups<batched> count %g` has no metadata: each group has all of M and K.

    Under a schedule with `swap`, `swapped` says whether the body computes the
    transposed tile yet. Under `split_k`, `split` says whether each CTA takes
    only its own part of K yet. Each is inferred if it is left out.

    ```mlir
    fp8gemm.for_each_tile (%m, %n, %k) groups<offsets>(%ends : memref<4xi32>) count %g {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      ...
    }
    ```
  }];
  let arguments = (ins
    I32:$m, I32:$n, I32:$k,
    Arg<Optional<Fp8gemm_Metadata>, "", [MemRead]>:$groups,
    Optional<I32>:$group_count,
    OptionalAttr<Fp8gemm_GroupingAttr>:$grouping,
    UnitAttr:$padding,
    Fp8gemm_Inferred<BoolAttr>:$swapped,
    Fp8gemm_Inferred<BoolAttr>:$split,
    UnitAttr:$keep_tail);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    ` ` `(` $m `,` $n `,` $k `)`
    (`groups` `` $grouping^ (`` `(` $groups^ `:` type($groups) `)`)? `count` $group_count)?
    (`padding` $padding^)? attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    static constexpr unsigned kBodyArgumentCount = 6;
    Value getGroup() { return getBody()->getArgument(0); }
    Value getRow() { return getBody()->getArgument(1); }
    Value getColumn() { return getBody()->getArgument(2); }
    Value getRowEnd() { return getBody()->getArgument(3); }
    Value getKBegin() { return getBody()->getArgument(4); }
    Value getKEnd() { return getBody()->getArgument(5); }
  }];
}

def Fp8gemm_LoadOp : Fp8gemm_DeviceOp<"load", [Fp8gemm_Transposes, Fp8gemm_Shifts]> {
  let summary = "Reads a tile of the last two dimensions";
  let description = [{
    Outside the source, the tile is zero. `as a` and `as b` give an operand of
    the tensor core, which lies in shared memory. `as accumulator` gives a tile
    in the consumers' registers, which may be read `transposed`. The part is
    inferred if it is left out. A B of `i32` is for `fp8gemm.unpack`.

    ```mlir
    %tile = fp8gemm.load %a[%row, %k] as a : memref<?x1024xf8E4M3FN> -> vector<128x128xf8E4M3FN>
    ```
  }];
  let arguments = (ins
    Arg<Fp8gemm_MemRef<Fp8gemm_FloatTypes # [I32]>, "", [MemRead]>:$source,
    Variadic<I32>:$indices, UnitAttr:$transposed,
    Fp8gemm_Inferred<Fp8gemm_TilePart>:$part);
  let results = (outs Fp8gemm_Vector<2, Fp8gemm_FloatTypes # [I32]>:$result);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $source `[` $indices `]` (`as` $part^)? attr-dict
    `:` type($source) `->` type($result)
  }];
  let extraClassDeclaration = [{
    bool loadsOperand() { return getPart() == TilePart::A || getPart() == TilePart::B; }
  }];
}

def Fp8gemm_GroupMatrixOp : Fp8gemm_DeviceOp<"group_matrix", [
    Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "A view of one group's part of a flat operand";
  let description = [{
    Columns `k_begin` to `k_end` of the view are a dense matrix, which starts
    `k_begin` times the number of rows into the source. Both are multiples of
    128. Only operands can be loaded from the view, and only from those columns.

    The CTA writes a tensor map for it, unless its `previous` view here was of
    the same group. It must not come back to a group that it has left.

    ```mlir
    %own = fp8gemm.group_matrix %a[%group of %count] from %k_begin to %k_end : memref<?x?xf8E4M3FN>
    ```
  }];
  let arguments = (ins
    Fp8gemm_MemRef<Fp8gemm_InputTypes, [2]>:$source, I32:$group, I32:$group_count,
    I32:$k_begin, I32:$k_end, Optional<I32>:$previous);
  let results = (outs Fp8gemm_MemRef<Fp8gemm_InputTypes, [2]>:$result);
  let assemblyFormat = [{
    $source `[` $group `of` $group_count `]` `from` $k_begin `to` $k_end
    (`previous` $previous^)? attr-dict `:` type($source)
  }];
}

def Fp8gemm_LoadNumberOp : Fp8gemm_DeviceOp<"load_number", [
    TypesMatchWith<"the result is an element", "source", "result",
                   "::llvm::cast<MemRefType>($_self).getElementType()">]> {
  let summary = "Reads one integer, such as the expert that a token has chosen";
  let description = [{
    The indices must lie within the source. Each role that needs the number
    reads it for itself.

    ```mlir
    %id = fp8gemm.load_number %ids[%token, %choice] : memref<?x8xi32>
    ```
  }];
  let arguments = (ins
    Arg<Fp8gemm_MemRef<[I32, I64], [1, 2]>, "", [MemRead]>:$source, Variadic<I32>:$indices);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$source `[` $indices `]` attr-dict `:` type($source)";
}

// Shared with `copy_scales`.
defvar Fp8gemm_ScaleSource = (ins
  Arg<Fp8gemm_MemRef<Fp8gemm_WeightScaleTypes, [0, 1, 2, 3]>, "", [MemRead]>:$source,
  Variadic<I32>:$indices,
  OptionalAttr<Fp8gemm_ScalingAttr>:$scaling,
  ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<256>]>:$step);

def Fp8gemm_LoadScalesOp : Fp8gemm_DeviceOp<"load_scales"> {
  let summary = "Reads the scales of a tile";
  let description = [{
    The indices are those of the tile in the *operand*. Element i of the result
    is the scale of the row `i * step` below the tile's first. Rows past the end
    of the operand get its last scale, as do columns where blocks are narrower
    than 128. Floats arrive as `f32`, and MXFP4's words as they are. E8M0 scales
    for 1x32 blocks may arrive as `i32` too: the four from that column on, with the
    first in the lowest byte.

    With no scaling, the source is a vector along its last dimension, such as a
    bias, and the indices are its own. It may then have rank 0.

    ```mlir
    %scales = fp8gemm.load_scales <128x128> %sb[%column, %k] step 64
        : memref<2x8xf32> -> vector<3xf32>
    ```
  }];
  let arguments = Fp8gemm_ScaleSource;
  let results = (outs Fp8gemm_ScalesOrWords:$result);
  let assemblyFormat = [{
    custom<Scaling>($scaling) `` $source `[` $indices `]` `step` $step attr-dict
    `:` type($source) `->` type($result)
  }];
}

def Fp8gemm_UnpackOp : Fp8gemm_DeviceOp<"unpack", [Pure]> {
  let summary = "Expands one block of K of packed weights to FP8";
  let description = [{
    `int4` gives E4M3. `mxfp4` gives E5M2, and takes each row's word of
    `b_scales`, whose exponents it folds in. The row's own scale is left to apply.
    The result exists only in registers, so it must end up as the left operand of
    its products: the schedule needs `swap`.

    ```mlir
    %weights = fp8gemm.unpack<mxfp4> %words exponents(%exponents : vector<64xi32>)
        : vector<64x16xi32> -> vector<64x128xf8E5M2>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Vector<2, [I32]>:$words, Optional<Fp8gemm_Vector<1, [I32]>>:$exponents,
    Fp8gemm_PackingAttr:$packing);
  let results = (outs Fp8gemm_Vector<2, Fp8gemm_InputTypes>:$result);
  let assemblyFormat = [{
    `` $packing $words (`exponents` `(` $exponents^ `:` type($exponents) `)`)? attr-dict
    `:` type($words) `->` type($result)
  }];
}

// The columns of its operands that a product sums over.
defvar Fp8gemm_RangeOfK = (ins
  DefaultValuedAttr<I32Attr, "0">:$first, DefaultValuedAttr<I32Attr, "128">:$depth);
defvar Fp8gemm_RangeOfKFormat = "(`from` $first^)? (`depth` $depth^)?";

def Fp8gemm_ScaledDotOp : Fp8gemm_DeviceOp<"scaled_dot", [
    Pure, Fp8gemm_Transposes, AttrSizedOperandSegments, AllTypesMatch<["total", "result"]>]> {
  let summary = "Adds the scaled product of one block of K to an accumulator";
  let description = [{
        result[i,j] = total[i,j] + lhs_scale(i) * rhs_scale(j) * dot(lhs, rhs)[i,j]

    Each scale covers equally many rows, as in `fp8gemm.spread`. A missing one is 1.
    `from` and `depth` are as in `fp8gemm.dot`. With a depth of 32, a scale may be
    a word of four E8M0 values, of which `from` chooses one.

    ```mlir
    %next = fp8gemm.scaled_dot
        lhs(%a : vector<64x128xf8E4M3FN> scales %sa : vector<64xf32>)
        rhs(%b : vector<128x128xf8E4M3FN> scales %sb : vector<1xf32>)
        total(%total : vector<64x128xf32>)
    ```
  }];
  // The total is first: ODS infers a type wrongly from behind an optional operand.
  let arguments = !con((ins
    Fp8gemm_Total:$total,
    Fp8gemm_Vector<2, Fp8gemm_InputTypes>:$lhs, Optional<Fp8gemm_ScalesOrWords>:$lhs_scales,
    Fp8gemm_Vector<2, Fp8gemm_InputTypes>:$rhs, Optional<Fp8gemm_ScalesOrWords>:$rhs_scales),
    Fp8gemm_RangeOfK);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat = !strconcat([{
    `lhs` `(` $lhs `:` type($lhs) (`scales` $lhs_scales^ `:` type($lhs_scales))? `)`
    `rhs` `(` $rhs `:` type($rhs) (`scales` $rhs_scales^ `:` type($rhs_scales))? `)`
    `total` `(` $total `:` type($total) `)`
  }], Fp8gemm_RangeOfKFormat, "attr-dict");
}

def Fp8gemm_DotOp : Fp8gemm_DeviceOp<"dot", [
    Pure, Fp8gemm_Transposes,
    OptionalTypesMatchWith<"the addend has the type of the result",
                           "result", "addend", "$_self">]> {
  let summary = "The product of one block of K, in the tensor core's arithmetic";
  let description = [{
        result[i,j] = addend[i,j] + sum over 128 k of lhs[i,k] * rhs[j,k]

    The tensor core keeps only 14 bits of such a sum, the addend included. That
    is why products are normally promoted instead of chained.

    With `from 64 depth 32`, the sum is over 32 columns from column 64 on. That is
    for scale blocks of 32 or 64.

    ```mlir
    %product = fp8gemm.dot %a, %b
        : vector<64x128xf8E4M3FN>, vector<128x128xf8E4M3FN> -> vector<64x128xf32>
    ```
  }];
  let arguments = !con((ins
    Fp8gemm_Vector<2, Fp8gemm_InputTypes>:$lhs,
    Fp8gemm_Vector<2, Fp8gemm_InputTypes>:$rhs,
    Optional<Fp8gemm_Total>:$addend), Fp8gemm_RangeOfK);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat = !strconcat(
    "$lhs `,` $rhs (`plus` $addend^)?", Fp8gemm_RangeOfKFormat,
    "attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)");
}

def Fp8gemm_SpreadOp : Fp8gemm_DeviceOp<"spread", [
    Pure, Fp8gemm_Transposes, SameOperandsAndResultElementType]> {
  let summary = "Gives each element of a tile its row's, or its column's, scale";
  let description = [{
    Each scale stands for equally many neighbours, here 64 columns:

    ```mlir
    %tile = fp8gemm.spread %scales over columns : vector<3xf32> -> vector<128x192xf32>
    ```
  }];
  let arguments = (ins Fp8gemm_ScalesOrWords:$scales, Fp8gemm_Axis:$axis);
  let results = (outs Fp8gemm_SpreadScales:$result);
  let assemblyFormat =
    "$scales `over` $axis attr-dict `:` type($scales) `->` type($result)";
}

def Fp8gemm_IotaOp : Fp8gemm_Op<"iota", [
    Pure, Fp8gemm_InLaunch, Fp8gemm_Transposes, Fp8gemm_Shifts]> {
  let summary = "Numbers the rows, or the columns, of a tile";
  let description = [{
    ```mlir
    %columns = fp8gemm.iota %first over columns : vector<64x128xi32>
    ```
  }];
  let arguments = (ins I32:$first, Fp8gemm_Axis:$axis);
  let results = (outs Fp8gemm_Vector<2, [I32]>:$result);
  let assemblyFormat = "$first `over` $axis attr-dict `:` type($result)";
}

// Over rows it reads the other consumer's piece, so it must stay where it is.
def Fp8gemm_BlockMaxOp : Fp8gemm_Op<"block_max", [
    Fp8gemm_InLaunch, MemoryEffects<[MemRead]>, SameOperandsAndResultType,
    Fp8gemm_Transposes, Fp8gemm_PiecewiseOpInterface]> {
  let summary = "Gives each element the largest of its 128 columns, or 128 rows";
  let description = [{
    Blocks start at multiples of 128 within the tile. A NaN is passed over.

    ```mlir
    %largest = fp8gemm.block_max %magnitudes over columns : vector<64x128xf32>
    ```
  }];
  let arguments = (ins Fp8gemm_Total:$value, Fp8gemm_Axis:$axis);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat = "$value `over` $axis attr-dict `:` type($value)";
}

def Fp8gemm_ClusterRankOp : Fp8gemm_Op<"cluster_rank", [Pure, Fp8gemm_InLaunch]> {
  let summary = "Which of its cluster's CTAs this is";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

// It reads the other CTAs' accumulators, so it must not be moved or merged freely.
def Fp8gemm_SumSplitsOp : Fp8gemm_Op<"sum_splits", [
    Fp8gemm_InLaunch, MemoryEffects<[MemRead]>, SameOperandsAndResultType,
    Fp8gemm_TransposableOpInterface, Fp8gemm_PiecewiseOpInterface]> {
  let summary = "Adds up the accumulators of the CTAs that split K, in order of rank";
  let description = [{
    The result may be used only by elementwise ops and stores in the same
    block. Each CTA of the cluster does such a store for some of its columns.
  }];
  let arguments = (ins Fp8gemm_Total:$partial);
  let results = (outs Fp8gemm_Total:$result);
  let assemblyFormat = "$partial attr-dict `:` type($partial)";
}

// Shared with `copy_out`.
defvar Fp8gemm_StoreDestination = (ins
  Fp8gemm_MemRef<Fp8gemm_FloatTypes>:$destination,
  Variadic<I32>:$indices,
  Optional<I32>:$row_end,
  UnitAttr:$add);
defvar Fp8gemm_StoreFormat = [{
  $value (`add` $add^)? `to` $destination `[` $indices `]` (`until` $row_end^)?
  attr-dict `:` qualified(type($value)) `,` type($destination)
}];

def Fp8gemm_StoreOp : Fp8gemm_DeviceOp<"store", [
    AttrSizedOperandSegments, Fp8gemm_Transposes, Fp8gemm_Shifts,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Writes a tile of the last two dimensions";
  let description = [{
    Elements outside the destination, and rows from `until` on, are dropped.
    With `add`, an FP32 tile is added to what is there. The rows of a
    `transposed` tile are columns of the destination.

    With `scales`, the destination has one column for every 128, and gets the
    first element of each block. The indices are still those of the tile.

    ```mlir
    fp8gemm.store %tile to %d[%row, %column] until %row_end
        : vector<128x128xbf16>, memref<?x256xbf16>
    ```
  }];
  let arguments = !con(
    (ins Fp8gemm_Vector<2, Fp8gemm_FloatTypes>:$value), Fp8gemm_StoreDestination,
    (ins UnitAttr:$transposed, UnitAttr:$scales));
  let assemblyFormat = !strconcat(
    "(`transposed` $transposed^)? (`scales` $scales^)?", Fp8gemm_StoreFormat);
  let extraClassDeclaration = [{
    Value getRow() { return getIndices().drop_back().back(); }
  }];
}

#endif // FP8GEMM_TILE_OPS_TD
