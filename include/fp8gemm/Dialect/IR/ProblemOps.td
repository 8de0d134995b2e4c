// Level 0: what to compute.

#ifndef FP8GEMM_PROBLEM_OPS_TD
#define FP8GEMM_PROBLEM_OPS_TD

include "fp8gemm/Dialect/IR/Attributes.td"
include "fp8gemm/Dialect/IR/Interfaces.td"
include "fp8gemm/Dialect/IR/Types.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Fp8gemm_Operand<list<Type> types> : AnyTypeOf<
    [RankedTensorOf<types>, StridedMemRefOf<types>],
    "tensor or strided memref of " # AnyTypeOf<types>.summary>;

defvar Fp8gemm_FirstExpert = DefaultValuedAttr<
    ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<1073741824>]>, "0">;

class Fp8gemm_MatmulBase<string mnemonic, list<Trait> traits = []>
    : Fp8gemm_Op<mnemonic, traits # [
    Fp8gemm_MatmulOpInterface, DestinationStyleOpInterface,
    AttrSizedOperandSegments, IsolatedFromAbove,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  dag factors = (ins
    Fp8gemm_Operand<Fp8gemm_InputTypes>:$a, Fp8gemm_Operand<Fp8gemm_ScaleTypes>:$a_scales,
    Fp8gemm_Operand<Fp8gemm_WeightTypes>:$b, Fp8gemm_Operand<Fp8gemm_WeightScaleTypes>:$b_scales);
  dag destinationAndOptions = (ins
    Variadic<Fp8gemm_Operand<Fp8gemm_OutputTypes>>:$inputs,
    Fp8gemm_Operand<Fp8gemm_FloatTypes>:$d,
    Optional<Fp8gemm_Operand<[F32]>>:$d_scales,
    Fp8gemm_ScalingAttr:$a_scaling,
    Fp8gemm_ScalingAttr:$b_scaling,
    OptionalAttr<TypedArrayAttrBase<Fp8gemm_InputKind, "kinds of input">>:$input_kinds,
    UnitAttr:$gated,
    UnitAttr:$power_of_two,
    DefaultValuedAttr<F32Attr, "::mlir::fp8gemm::kMinAmax">:$min_amax,
    UnitAttr:$accumulate,
    UnitAttr:$fast_accum,
    UnitAttr:$batch_invariant,
    UnitAttr:$unaligned_output,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$expected_m,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$expected_k,
    OptionalAttr<Fp8gemm_ScheduleAttr>:$schedule);
  // It comes last, since the builders of release 0.1 lack it.
  dag packing = (ins Fp8gemm_OptionalPacking:$packing);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region MaxSizedRegion<1>:$epilogue);

  string factorsFormat = [{
    `a` `(` $a `:` type($a) `)`
    `scales` `` $a_scaling `` `(` $a_scales `:` type($a_scales) `)`
    `b` `(` $b `:` type($b) `)` (`packed` `` $packing^)?
    `scales` `` $b_scaling `` `(` $b_scales `:` type($b_scales) `)`
  }];
  string destinationFormat = [{
    `` custom<Inputs>($input_kinds, $inputs, type($inputs))
    `outs` `(` $d `:` type($d) `)` (`scales` `(` $d_scales^ `:` type($d_scales) `)`)?
    attr-dict (`epilogue` $epilogue^)? (`->` type($results)^)?
  }];

  // ODS gives `packing` no default in the builder that takes plain values.
  OpBuilder unpackedBuilder = OpBuilder<(ins
    "TypeRange":$results, "Value":$a, "Value":$a_scales, "Value":$b, "Value":$b_scales,
    "ValueRange":$inputs, "Value":$d, "Value":$d_scales, "ScalingAttr":$a_scaling,
    "ScalingAttr":$b_scaling, "ArrayAttr":$input_kinds, "bool":$gated, "bool":$power_of_two,
    "APFloat":$min_amax, "bool":$accumulate, "bool":$fast_accum, "bool":$batch_invariant,
    "bool":$unaligned_output, "IntegerAttr":$expected_m, "IntegerAttr":$expected_k,
    "ScheduleAttr":$schedule), [{
    build($_builder, $_state, results, a, a_scales, b, b_scales, inputs, d, d_scales, a_scaling,
          b_scaling, input_kinds, gated, power_of_two, min_amax, accumulate, fast_accum,
          batch_invariant, unaligned_output, expected_m, expected_k, schedule, PackingAttr());
  }]>;

  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  code commonDeclarations = [{
    MutableOperandRange getDpsInitsMutable() {
      return {*this, getDMutable().getOperandNumber(), getDScales() ? 2U : 1U};
    }
    InputKind getInputKind(unsigned position) {
      return llvm::cast<InputKindAttr>(getInputKindsAttr()[position]).getValue();
    }
  }];
  let extraClassDeclaration = commonDeclarations;
}

def Fp8gemm_MatmulOp : Fp8gemm_MatmulBase<"matmul"> {
  let summary = "A scaled FP8 matmul";
  let description = [{
    With A of shape [M,K] and B of shape [N,K]:

        total[m,n] = sum over blocks j along K of
                     a_scale[m,j] * b_scale[n,j] * (sum over k in j of A[m,k] * B[n,k])
        D[m,n] = epilogue(total[m,n], inputs...)

    A block is 128 wide, or as wide as the narrowest scale block. The tensor core
    sums it, and it is then promoted into an FP32 total. The result is rounded
    once. A tensor of scales has its operand's rank, with
    the last two sizes divided by the block and rounded up. Any size may be
    dynamic.

    | Operand | Types |
    |---|---|
    | A, B | `f8E4M3FN` or `f8E5M2`, independently |
    | scales | `f32` or `f8E8M0FNU`, independently |
    | B and its scales, `packed<mxfp4>` or `packed<int4>` | What `fp8gemm.pack_weights` gives. B is [N,K/8], and K a multiple of 32 from 32 up. |
    | inputs | `bf16`, `f16`, `f32` |
    | D | `bf16`, `f16`, `f32`; or FP8, followed by its `scales` |

    The epilogue is optional. It is a block of scalar `arith` and `math` ops that
    receives the total and one value of each input, and yields an `f32`.

    | Input | Shape | With G groups, also |
    |---|---|---|
    | `scalar` | rank 0 | [G] |
    | `row` | D's, less its last size | |
    | `column` | [N] | [G,N] |
    | `element` | D's | |

    An FP8 result is the 1x128 `fp8gemm.quantize` of the epilogue's values.

    | Attribute | Meaning |
    |---|---|
    | `gated` | B has 2N rows, and the epilogue receives total[m,n] and total[m,N+n]: a gate, and what it gates. |
    | `power_of_two`, `min_amax` | For an FP8 result, as in `fp8gemm.quantize`. |
    | `accumulate` | Adds D's old value to the epilogue's before rounding. Not for FP8. |
    | `fast_accum` | Skips promotion, at a cost in accuracy. Both scales must be constant along K. |
    | `batch_invariant` | A row's bits depend on neither M, the other rows nor the SM count. |
    | `unaligned_output` | D may have any strides and alignment, so TMA does not store it. |
    | `expected_m`, `expected_k` | The likely value of a dynamic size. Only the choice of schedule uses it. |
    | `schedule` | How to compute it. Chosen by the compiler if absent. |

    ```mlir
    %result = fp8gemm.matmul
        a(%a : tensor<?x1024xf8E4M3FN>) scales<1x128>(%sa : tensor<?x8xf32>)
        b(%b : tensor<256x1024xf8E4M3FN>) scales<128x128>(%sb : tensor<2x8xf32>)
        outs(%d : tensor<?x256xbf16>) -> tensor<?x256xbf16>

    %hidden:2 = fp8gemm.matmul
        a(%a : tensor<?x1024xf8E4M3FN>) scales<1x128>(%sa : tensor<?x8xf32>)
        b(%b : tensor<256x1024xf8E4M3FN>) scales<128x128>(%sb : tensor<2x8xf32>)
        ins(row %weights : tensor<?xf32>)
        outs(%h : tensor<?x128xf8E4M3FN>) scales(%sh : tensor<?x1xf32>) {gated}
        epilogue {
    ^bb0(%gate: f32, %up: f32, %weight: f32):
      %product = arith.mulf %gate, %up : f32
      %weighted = arith.mulf %product, %weight : f32
      fp8gemm.yield %weighted
    } -> tensor<?x128xf8E4M3FN>, tensor<?x1xf32>
    ```
  }];
  let arguments = !con(factors, destinationAndOptions, packing);
  let builders = [unpackedBuilder];
  let assemblyFormat = factorsFormat # destinationFormat;
}

def Fp8gemm_BatchMatmulOp : Fp8gemm_MatmulBase<"batch_matmul"> {
  let summary = "G scaled FP8 matmuls of one shape";
  let description = [{
    A is [G,M,K], B is [G,N,K] and D is [G,M,N]. `D[g]` is the `fp8gemm.matmul`
    of `A[g]` and `B[g]`, with the same types, epilogues and attributes. G is at
    most 2^20. The scales have rank 3 too, so `<?x?>` is one scale for each
    matrix. A `scalar` or a `column` input may have a value for each matrix.

    On memrefs, G need not have the largest stride. So activations that lie as
    [tokens, heads, K] are multiplied head by head where they are.

    ```mlir
    %result = fp8gemm.batch_matmul
        a(%a : tensor<16x?x512xf8E4M3FN>) scales<1x128>(%sa : tensor<16x?x4xf32>)
        b(%b : tensor<16x128x512xf8E4M3FN>) scales<128x128>(%sb : tensor<16x1x4xf32>)
        outs(%d : tensor<16x?x128xbf16>) -> tensor<16x?x128xbf16>
    ```
  }];
  let arguments = !con(factors, destinationAndOptions, packing);
  let builders = [unpackedBuilder];
  let assemblyFormat = factorsFormat # destinationFormat;
  let extraClassDeclaration = commonDeclarations # [{
    GroupingAttr getGrouping() {
      return GroupingAttr::get(getContext(), GroupingKind::Batched, /*alignment=*/1);
    }
  }];
}

def Fp8gemm_GroupedMatmulOp : Fp8gemm_MatmulBase<"grouped_matmul"> {
  let summary = "One scaled FP8 matmul for each of G groups";
  let description = [{
    Types, scales and attributes are those of `fp8gemm.matmul`. The metadata is
    read on the device only.

    | Grouping | A | B | D | Metadata |
    |---|---|---|---|---|
    | `contiguous` | [M,K] | [G,N,K] | [M,N] | [M]: each row's group, or -1. Groups start on multiples of 128 rows. |
    | `masked` | [G,M,K] | [G,N,K] | [G,M,N] | [G]: how many rows are live. |
    | `offsets` | [M,K] | [G,N,K] | [M,N] | [G]: the row at which each group ends. |
    | `k_grouped` | [M,K] | [N,K] | [G,M,N] | [G]: each group's share of K, a multiple of 128. B cannot be packed. |
    | `k_flat` | [M,K] | [N,K] | [G,M,N] | The same. But the elements of A, row after row, are those of each group's own [M,k] matrix in turn, and likewise B's. Their scales lie as for `k_grouped`. |

    Under `k_flat`, K is a multiple of 128, and A and B have no gaps between rows.

    Rows of no group keep their value, or become zero with `zero_padding`.
    Under `offsets`, `keep_tail` exempts those from where one more group would start.
    `expected_m` and `expected_k` are per group.

    ```mlir
    %result = fp8gemm.grouped_matmul
        a(%a : tensor<?x512xf8E4M3FN>) scales<1x128>(%sa : tensor<?x4xf32>)
        b(%b : tensor<4x256x512xf8E4M3FN>) scales<128x128>(%sb : tensor<4x2x4xf32>)
        groups<offsets>(%ends : tensor<4xi32>)
        outs(%d : tensor<?x256xbf16>) -> tensor<?x256xbf16>
    ```
  }];
  let arguments = !con(
    factors, (ins Fp8gemm_Operand<[I32]>:$groups), destinationAndOptions,
    (ins Fp8gemm_GroupingAttr:$grouping, UnitAttr:$zero_padding), packing,
    (ins UnitAttr:$keep_tail));
  let assemblyFormat = factorsFormat # [{
    `groups` `` $grouping `` `(` $groups `:` type($groups) `)`
  }] # destinationFormat;
}

def Fp8gemm_YieldOp : Fp8gemm_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["MatmulOp", "BatchMatmulOp", "GroupedMatmulOp",
                 "DispatchMatmulOp", "CombineMatmulOp"]>]> {
  let summary = "Gives the value of an epilogue";
  let arguments = (ins F32:$value);
  let assemblyFormat = "$value attr-dict";
}

#endif // FP8GEMM_PROBLEM_OPS_TD
