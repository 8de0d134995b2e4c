// The level 0 ops that only move and convert data, and what their threads need
// beyond upstream's dialects.

#ifndef FP8GEMM_MEMORY_BOUND_OPS_TD
#define FP8GEMM_MEMORY_BOUND_OPS_TD

include "fp8gemm/Dialect/IR/ProblemOps.td"

class Fp8gemm_MemoryBoundOp<string mnemonic, list<Trait> traits = []>
    : Fp8gemm_Op<mnemonic, traits # [
        Fp8gemm_MemoryBoundOpInterface,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasVerifier = 1;
  let extraClassDeclaration = "MutableOperandRange getDpsInitsMutable();";
  string resultsFormat = "attr-dict (`->` type($results)^)?";
}

def Fp8gemm_QuantizeOp : Fp8gemm_MemoryBoundOp<"quantize", [AttrSizedOperandSegments]> {
  let summary = "Converts to FP8, with a scale for each block";
  let description = [{
    For each block, with `largest` being 448 for E4M3 and 57344 for E5M2:

        scale = max(the largest finite magnitude in the block, min_amax) / largest
        data  = x * (1 / scale), rounded to nearest even

    An infinity or a NaN becomes NaN, and has no effect on any other element.
    `x` is a matrix, or a stack of matrices that are quantised one by one. The
    scales have the shape that `fp8gemm.matmul` expects. Any size may be
    dynamic, and any strides work.

    | Operand | Types |
    |---|---|
    | `x` | `bf16`, `f16`, `f32` |
    | data | `f8E4M3FN`, `f8E5M2` |
    | scales | `f32`; or `f8E8M0FNU` where they vary along K, with `power_of_two` or `given_scales` |

    | Option | Meaning |
    |---|---|
    | `min_amax` | From 1e-30, the default, to 1. DeepGEMM has 1e-4. |
    | `power_of_two` | Rounds each scale up to a power of two. |
    | `given_scales` | Reads the scales instead of writing them, so the data is the only result. What is too large for FP8 saturates. Not with `scatter`, `power_of_two` or `min_amax`. |
    | `transpose` | Quantises the transpose of `x`. Blocks are those of the result. |
    | `gather` | [R]: stands `x[gather[r]]` in for row `r`, before any transposition. An index that is no row of `x` gives zeros. |
    | `scatter` | [M,k]: writes row `m` to each of the rows `scatter[m, :]`. An index that is no row of the result is skipped. Rows that are not named keep their value, and none may be named twice. It needs a scale block of one row. |

    ```mlir
    %result:2 = fp8gemm.quantize x(%x : tensor<?x1024xbf16>)
        outs(%data : tensor<?x1024xf8E4M3FN>) scales<1x128>(%scales : tensor<?x8xf32>)
        -> tensor<?x1024xf8E4M3FN>, tensor<?x8xf32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Operand<[BF16, F16, F32]>:$x,
    Optional<Fp8gemm_Operand<[I32]>>:$gather,
    Optional<Fp8gemm_Operand<[I32]>>:$scatter,
    Fp8gemm_Operand<Fp8gemm_InputTypes>:$data,
    Fp8gemm_Operand<Fp8gemm_ScaleTypes>:$scales,
    Fp8gemm_ScalingAttr:$scaling,
    DefaultValuedAttr<F32Attr, "::mlir::fp8gemm::kMinAmax">:$min_amax,
    UnitAttr:$power_of_two,
    UnitAttr:$transpose,
    UnitAttr:$given_scales);
  let assemblyFormat = [{
    `x` `(` $x `:` type($x) `)`
    (`gather` `(` $gather^ `:` type($gather) `)`)?
    (`scatter` `(` $scatter^ `:` type($scatter) `)`)?
    `outs` `(` $data `:` type($data) `)`
    `scales` `` $scaling `` `(` $scales `:` type($scales) `)`
  }] # resultsFormat;
}

def Fp8gemm_PackWeightsOp : Fp8gemm_MemoryBoundOp<"pack_weights"> {
  let summary = "Rearranges a checkpoint's 4-bit weights into the B of a matmul";
  let description = [{
    The data is [N,K/8] or [G,N,K/8], with eight weights in each `i32` and the
    first in its lowest bits. K is a multiple of 32. B has the same shape. No
    weight changes its value.

    | Format | A weight is | The scales | `b_scales` |
    |---|---|---|---|
    | `mxfp4` | E2M1 | [N,K/32] of `f8E8M0FNU` | [N,K/128] of `i32`, rounded up |
    | `int4` | 0 to 15, less 8; or two's complement, with `is_signed` | `bf16`, `f16` or `f32` | A copy |

    A matmul reads `b_scales` fastest if they are column-major.

    The exponents of a row of MXFP4 may differ by at most 26, apart from groups
    of zeros. A row beyond that, or with a scale that is NaN, gives NaN in any
    matmul. Its `b_scales` then read as NaN in `f32`, which no others do.

    ```mlir
    %result:2 = fp8gemm.pack_weights<mxfp4> data(%data : tensor<256x128xi32>)
        scales(%exponents : tensor<256x32xf8E8M0FNU>)
        outs(%b : tensor<256x128xi32>) scales(%b_scales : tensor<256x8xi32>)
        -> tensor<256x128xi32>, tensor<256x8xi32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Operand<[I32]>:$data,
    Fp8gemm_Operand<Fp8gemm_OutputTypes # [F8E8M0FNU]>:$scales,
    Fp8gemm_Operand<[I32]>:$b,
    Fp8gemm_Operand<Fp8gemm_OutputTypes # [I32]>:$b_scales,
    Fp8gemm_PackingAttr:$packing,
    UnitAttr:$is_signed);
  let assemblyFormat = [{
    `` $packing `data` `(` $data `:` type($data) `)`
    `scales` `(` $scales `:` type($scales) `)` `outs` `(` $b `:` type($b) `)`
    `scales` `(` $b_scales `:` type($b_scales) `)`
  }] # resultsFormat;
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable();
    /// Whether each nibble is its weight plus 8.
    bool isOffset() { return !getPacking().foldsScales() && !getIsSigned(); }
  }];
}

def Fp8gemm_RouteOp : Fp8gemm_MemoryBoundOp<"route"> {
  let summary = "Sorts the tokens' choices of experts into groups of rows";
  let description = [{
    `ids` is [T,k]: the experts that each token has chosen. The G experts from
    `first_expert` on are local. A stable sort by expert gives each choice of a
    local expert a row, counting from 0 with no gaps.

    | Destination | Shape | Holds |
    |---|---|---|
    | `rows` | [T,k] | The row of each choice, or -1 if its expert is not local. |
    | `ends` | [G] | The row at which each expert's group ends, as the `offsets` grouping has it. |
    | `order`, optional | [Tk] | For each row, its choice: `t * k + j`. Entries past the last row keep their value. |

    ```mlir
    %result:2 = fp8gemm.route ids(%ids : tensor<?x8xi32>)
        outs(%rows : tensor<?x8xi32>) ends(%ends : tensor<32xi32>) {first_expert = 64}
        -> tensor<?x8xi32>, tensor<32xi32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Operand<[I32, I64]>:$ids,
    Fp8gemm_Operand<[I32]>:$rows,
    Fp8gemm_Operand<[I32]>:$ends,
    Optional<Fp8gemm_Operand<[I32]>>:$order,
    Fp8gemm_FirstExpert:$first_expert);
  let assemblyFormat = [{
    `ids` `(` $ids `:` type($ids) `)`
    `outs` `(` $rows `:` type($rows) `)` `ends` `(` $ends `:` type($ends) `)`
    (`order` `(` $order^ `:` type($order) `)`)?
  }] # resultsFormat;
  let builders = [
    OpBuilder<(ins "TypeRange":$results, "Value":$ids, "Value":$rows, "Value":$ends,
                   CArg<"uint64_t", "0">:$first_expert), [{
      build($_builder, $_state, results, ids, rows, ends, Value(), first_expert);
    }]>,
    OpBuilder<(ins "TypeRange":$results, "Value":$ids, "Value":$rows, "Value":$ends,
                   "IntegerAttr":$first_expert), [{
      build($_builder, $_state, results, ids, rows, ends, Value(), first_expert);
    }]>];
}

def Fp8gemm_MapIdsOp : Fp8gemm_MemoryBoundOp<"map_ids"> {
  let summary = "Looks up each id in a table";
  let description = [{
    D[t,j] is `map[ids[t,j]]`, or -1 if the id is no index of the map. This is
    how an engine says where each expert lies among the local ones.

    ```mlir
    %local = fp8gemm.map_ids ids(%ids : tensor<?x8xi64>) map(%map : tensor<256xi32>)
        outs(%d : tensor<?x8xi32>) -> tensor<?x8xi32>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Operand<[I32, I64]>:$ids,
    Fp8gemm_Operand<[I32]>:$map,
    Fp8gemm_Operand<[I32]>:$d);
  let assemblyFormat = [{
    `ids` `(` $ids `:` type($ids) `)` `map` `(` $map `:` type($map) `)`
    `outs` `(` $d `:` type($d) `)`
  }] # resultsFormat;
}

def Fp8gemm_CombineOp : Fp8gemm_MemoryBoundOp<"combine", [AttrSizedOperandSegments]> {
  let summary = "Adds up each token's rows, with weights";
  let description = [{
        D[t, :] = (sum over j of weights[t, j] * x[rows[t, j], :]) + addend[t, :]

    The sum is a chain of FP32 fused multiply-adds in the order of `j`, and the
    result is rounded once. A term whose index is no row of `x` is left out,
    whatever its weight. The weights and the addend are optional. Each operand
    but `rows` is `bf16`, `f16` or `f32`, independently.

    ```mlir
    %result = fp8gemm.combine x(%x : tensor<?x1024xbf16>)
        rows(%rows : tensor<?x8xi32>) weights(%weights : tensor<?x8xf32>)
        outs(%d : tensor<?x1024xbf16>) -> tensor<?x1024xbf16>
    ```
  }];
  let arguments = (ins
    Fp8gemm_Operand<[BF16, F16, F32]>:$x,
    Fp8gemm_Operand<[I32]>:$rows,
    Optional<Fp8gemm_Operand<[BF16, F16, F32]>>:$weights,
    Optional<Fp8gemm_Operand<[BF16, F16, F32]>>:$addend,
    Fp8gemm_Operand<[BF16, F16, F32]>:$d);
  let assemblyFormat = [{
    `x` `(` $x `:` type($x) `)` `rows` `(` $rows `:` type($rows) `)`
    (`weights` `(` $weights^ `:` type($weights) `)`)?
    (`addend` `(` $addend^ `:` type($addend) `)`)? `outs` `(` $d `:` type($d) `)`
  }] # resultsFormat;
  let builders = [
    OpBuilder<(ins "TypeRange":$results, "Value":$x, "Value":$rows, "Value":$weights, "Value":$d), [{
      build($_builder, $_state, results, x, rows, weights, Value(), d);
    }]>];
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable();
    /// Release 0.1 stored no segments, as it had weights and no addend.
    static void populateDefaultProperties(OperationName, Properties &properties) {
      if (properties.operandSegmentSizes[0] == 0)
        properties.operandSegmentSizes = {1, 1, 1, 0, 1};
    }
  }];
}

def Fp8gemm_PrefixSumOp : Fp8gemm_Op<"prefix_sum"> {
  let summary = "Adds up a value over the threads of a CTA";
  let description = [{
    Gives the sum over the threads before this one, and that over all of them.
    Every thread of the CTA must reach it.
  }];
  let arguments = (ins I32:$value);
  let results = (outs I32:$before, I32:$total);
  let assemblyFormat = "$value attr-dict";
}

#endif // FP8GEMM_MEMORY_BOUND_OPS_TD
