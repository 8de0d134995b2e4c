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

class Fp8gemm_MatmulBase<string mnemonic> : Fp8gemm_Op<mnemonic, [
    Fp8gemm_MatmulOpInterface, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  dag factors = (ins
    Fp8gemm_Operand<Fp8gemm_InputTypes>:$a, Fp8gemm_Operand<[F32]>:$a_scales,
    Fp8gemm_Operand<Fp8gemm_InputTypes>:$b, Fp8gemm_Operand<[F32]>:$b_scales);
  dag destinationAndOptions = (ins
    Fp8gemm_Operand<Fp8gemm_OutputTypes>:$d,
    Fp8gemm_ScalingAttr:$a_scaling,
    Fp8gemm_ScalingAttr:$b_scaling,
    UnitAttr:$accumulate,
    UnitAttr:$fast_accum,
    UnitAttr:$batch_invariant,
    UnitAttr:$unaligned_output,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$expected_m,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$expected_k,
    OptionalAttr<Fp8gemm_ScheduleAttr>:$schedule);
  let results = (outs Optional<AnyRankedTensor>:$result);

  string factorsFormat = [{
    `a` `(` $a `:` type($a) `)`
    `scales` `` $a_scaling `` `(` $a_scales `:` type($a_scales) `)`
    `b` `(` $b `:` type($b) `)`
    `scales` `` $b_scaling `` `(` $b_scales `:` type($b_scales) `)`
  }];
  string destinationFormat = [{
    `outs` `(` $d `:` type($d) `)` attr-dict (`->` type($result)^)?
  }];

  let hasVerifier = 1;
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getDMutable(); }
  }];
}

def Fp8gemm_MatmulOp : Fp8gemm_MatmulBase<"matmul"> {
  let summary = "A scaled FP8 matmul";
  let description = [{
    With A of shape [M,K] and B of shape [N,K]:

        D[m,n] = sum over blocks j of 128 along K of
                 a_scale[m,j] * b_scale[n,j] * (sum over k in j of A[m,k] * B[n,k])

    The tensor core sums each block, which is then promoted into an FP32 total.
    The total is rounded once. A tensor of scales has its operand's rank, with
    the last two sizes divided by the block and rounded up. Any size may be
    dynamic.

    | Operand | Types |
    |---|---|
    | A, B | `f8E4M3FN` or `f8E5M2`, independently |
    | scales | `f32` |
    | D | `bf16`, `f16`, `f32` |

    | Attribute | Meaning |
    |---|---|
    | `accumulate` | Adds D's old value to the total before rounding. |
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
    ```
  }];
  let arguments = !con(factors, destinationAndOptions);
  let assemblyFormat = factorsFormat # destinationFormat;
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
    | `k_grouped` | [M,K] | [N,K] | [G,M,N] | [G]: each group's share of K, a multiple of 128. |

    Rows of no group keep their value, or become zero with `zero_padding`.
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
    (ins Fp8gemm_GroupingAttr:$grouping, UnitAttr:$zero_padding));
  let assemblyFormat = factorsFormat # [{
    `groups` `` $grouping `` `(` $groups `:` type($groups) `)`
  }] # destinationFormat;
}

#endif // FP8GEMM_PROBLEM_OPS_TD
