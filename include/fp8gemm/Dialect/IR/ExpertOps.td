// The two matmuls of an expert layer, which take each token's choices of
// experts as they come, and what `plan-experts` needs to carry them out.

#ifndef FP8GEMM_EXPERT_OPS_TD
#define FP8GEMM_EXPERT_OPS_TD

include "fp8gemm/Dialect/IR/ProblemOps.td"

class Fp8gemm_ExpertMatmulBase<string mnemonic>
    : Fp8gemm_MatmulBase<mnemonic, [Fp8gemm_ExpertMatmulOpInterface]> {
  dag ids = (ins Fp8gemm_Operand<[I32, I64]>:$ids);
  dag expertOptions = (ins
    Fp8gemm_FirstExpert:$first_expert,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<1073741824>]>>:$total_experts,
    OptionalAttr<Fp8gemm_ExpertPath>:$path);
  string idsFormat = "($path^)?" # factorsFormat # "`ids` `(` $ids `:` type($ids) `)`";
}

def Fp8gemm_DispatchMatmulOp : Fp8gemm_ExpertMatmulBase<"dispatch_matmul"> {
  let summary = "Multiplies each token by each expert that it has chosen";
  let description = [{
    A is [T,K], B is [G,N,K], `ids` is [T,k] and D is [T,k,N]:

        D[t, j, :] = epilogue(A[t, :] times B[ids[t,j] - first_expert], inputs...)

    Where that is none of the G experts, D keeps its value. The ids are read on
    the device only. Types, scales, the epilogue and the attributes are those of
    `fp8gemm.matmul`, but for these rules: each row of A has scales of its own,
    k is static, and there is no `accumulate`.

    | Input | Shape |
    |---|---|
    | `scalar` | rank 0, or [G] |
    | `row` | [T,k] |
    | `column` | [N], or [G,N] |

    | Attribute | Meaning |
    |---|---|
    | `first_expert` | The id of `B[0]`. |
    | `total_experts` | Over how many experts the ids are spread, if not G. Only the choice of kernels uses it. |
    | `expected_m` | The likely T. Without it, there are kernels for each range of T. |
    | `direct` or `sorted`, after the op's name | The [path](experts.md#the-two-paths) to take for any T. A `schedule` needs one. |

    ```mlir
    %result = fp8gemm.dispatch_matmul
        a(%a : tensor<?x512xf8E4M3FN>) scales<1x128>(%sa : tensor<?x4xf32>)
        b(%b : tensor<4x256x512xf8E4M3FN>) scales<128x128>(%sb : tensor<4x2x4xf32>)
        ids(%ids : tensor<?x2xi32>)
        outs(%d : tensor<?x2x256xbf16>) -> tensor<?x2x256xbf16>
    ```
  }];
  let arguments = !con(factors, ids, destinationAndOptions, expertOptions, packing);
  let assemblyFormat = idsFormat # destinationFormat;
}

def Fp8gemm_CombineMatmulOp : Fp8gemm_ExpertMatmulBase<"combine_matmul"> {
  let summary = "Multiplies each choice by its expert, and adds up each token's";
  let description = [{
    A is [T,k,K], B is [G,N,K], `ids` and `weights` are [T,k], and the `addend`
    and D are [T,N]:

        term[t, j, :] = epilogue(A[t, j, :] times B[ids[t,j] - first_expert], inputs...)
        D[t, :] = (sum over j of weights[t,j] * term[t, j, :]) + addend[t, :]

    The sum is that of `fp8gemm.combine`, and a choice of none of the G experts
    is left out. The weights and the addend are optional. With `round_terms`,
    each term is rounded to BF16 first, which halves the memory that many tokens
    need. D is not FP8. All else is as in `fp8gemm.dispatch_matmul`.

    ```mlir
    %result = fp8gemm.combine_matmul
        a(%a : tensor<?x2x256xf8E4M3FN>) scales<1x128>(%sa : tensor<?x2x2xf32>)
        b(%b : tensor<4x512x256xf8E4M3FN>) scales<128x128>(%sb : tensor<4x4x2xf32>)
        ids(%ids : tensor<?x2xi32>) weights(%weights : tensor<?x2xf32>)
        outs(%d : tensor<?x512xbf16>) {round_terms} -> tensor<?x512xbf16>
    ```
  }];
  let arguments = !con(factors, ids,
    (ins Optional<Fp8gemm_Operand<Fp8gemm_OutputTypes>>:$weights,
         Optional<Fp8gemm_Operand<Fp8gemm_OutputTypes>>:$addend),
    destinationAndOptions, expertOptions, (ins UnitAttr:$round_terms), packing);
  let assemblyFormat = idsFormat # [{
    (`weights` `(` $weights^ `:` type($weights) `)`)?
    (`addend` `(` $addend^ `:` type($addend) `)`)?
  }] # destinationFormat;
}

def Fp8gemm_GatherRowsOp : Fp8gemm_Op<"gather_rows", [Pure]> {
  let summary = "A view of the tokens, or of their choices, in sorted order";
  let description = [{
    `order` is as `fp8gemm.route` gives it: `t * choices + j` for each row. That
    row of the view is `source[t]`, or `source[t, j]` if the source has one more
    dimension than the view. Any other entry stands for some row of the source.

    Nothing is copied. The view may be the A of a matmul, its scales or one of
    its inputs, and the kernel's loaders then look up each row.

    ```mlir
    %sorted = fp8gemm.gather_rows %tokens[%order] choices 8
        : memref<?x1024xf8E4M3FN>, memref<?xi32> -> memref<?x1024xf8E4M3FN>
    ```
  }];
  let arguments = (ins
    Fp8gemm_MemRef<Fp8gemm_FloatTypes # [F8E8M0FNU]>:$source,
    Fp8gemm_Metadata:$order,
    ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<32>]>:$choices);
  let results = (outs Fp8gemm_MemRef<Fp8gemm_FloatTypes # [F8E8M0FNU], [1, 2]>:$result);
  let assemblyFormat = [{
    $source `[` $order `]` `choices` $choices attr-dict
    `:` type($source) `,` type($order) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether each choice has a row of its own in the source.
    bool isByChoice() { return getSource().getType().getRank() > getType().getRank(); }
  }];
}

#endif // FP8GEMM_EXPERT_OPS_TD
