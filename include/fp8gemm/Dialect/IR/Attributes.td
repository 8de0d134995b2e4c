// Scaling, grouping and the schedule.

#ifndef FP8GEMM_ATTRIBUTES_TD
#define FP8GEMM_ATTRIBUTES_TD

include "fp8gemm/Dialect/IR/Dialect.td"
include "mlir/IR/EnumAttr.td"

class Fp8gemm_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::fp8gemm";
}

def Fp8gemm_GroupingKind : Fp8gemm_Enum<"GroupingKind", "how groups are laid out", [
  I32EnumAttrCase<"Contiguous", 0, "contiguous">,
  I32EnumAttrCase<"Masked", 1, "masked">,
  I32EnumAttrCase<"Offsets", 2, "offsets">,
  I32EnumAttrCase<"KGrouped", 3, "k_grouped">
]> {
  let genSpecializedAttr = 0;
}

def Fp8gemm_Axis : Fp8gemm_Enum<"Axis", "an axis of a tile", [
  I32EnumAttrCase<"Rows", 0, "rows">,
  I32EnumAttrCase<"Columns", 1, "columns">
]>;

def Fp8gemm_RoleKind : Fp8gemm_Enum<"RoleKind", "the job of some warps", [
  I32EnumAttrCase<"TileLoader", 0, "tile_loader">,
  I32EnumAttrCase<"ScaleLoader", 1, "scale_loader">,
  I32EnumAttrCase<"Consumer", 2, "consumer">,
  I32EnumAttrCase<"Storer", 3, "storer">
]>;

def Fp8gemm_InputKind : Fp8gemm_Enum<"InputKind", "what has a value of an epilogue's input", [
  I32EnumAttrCase<"Scalar", 0, "scalar">,
  I32EnumAttrCase<"Row", 1, "row">,
  I32EnumAttrCase<"Column", 2, "column">,
  I32EnumAttrCase<"Element", 3, "element">
]>;

def Fp8gemm_ScalingAttr : Fp8gemm_Attr<"Scaling", "scaling"> {
  let summary = "The block of an operand that shares one scale";
  let description = [{
    Rows, then columns along K. `?` stands for the whole dimension.

    | Block | One scale for |
    |---|---|
    | `<1x128>` | each 128 elements of a row |
    | `<128x128>` | each square block |
    | `<1x?>` | each row |
    | `<?x?>` | the matrix |
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool variesAlongK() const { return ShapedType::isStatic(getColumns()); }
  }];
}

def Fp8gemm_GroupingAttr : Fp8gemm_Attr<"Grouping", "grouping"> {
  let summary = "How the metadata of a grouped matmul is to be read";
  let description = [{
    `fp8gemm.grouped_matmul` describes the kinds. With `offsets`, each group may
    start on a multiple of `alignment` rows: `<offsets, alignment = 128>`.
  }];
  let parameters = (ins
    EnumParameter<Fp8gemm_GroupingKind>:$kind,
    DefaultValuedParameter<"int64_t", "1">:$alignment);
  let assemblyFormat = "`<` $kind (`,` `alignment` `=` $alignment^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Whether the groups share out the rows, so that tiles may be part empty.
    bool isAlongM() const { return getKind() != GroupingKind::KGrouped; }
    /// Fails if the tiles or clusters of `schedule` could straddle two groups.
    LogicalResult verifySchedule(ScheduleAttr schedule,
                                 function_ref<InFlightDiagnostic()> emitError) const;
  }];
}

def Fp8gemm_ScheduleAttr : Fp8gemm_Attr<"Schedule", "schedule"> {
  let summary = "How a matmul is carried out";
  let description = [{
    Only `split_k` changes the bits of a result. A schedule that is given is
    obeyed, or refused with the reason.

    | Field | Default | Meaning |
    |---|---|---|
    | `tile_m`, `tile_n` | | The part of the output that a CTA computes at a time. A `gated` tile takes twice as many rows of B. |
    | `stages` | | Blocks of K in flight between the loaders and the consumers. |
    | `consumers` | 1 | Warpgroups that multiply. |
    | `cluster_m`, `cluster_n` | 1 | CTAs on neighbouring tiles, which load their common operand once. |
    | `band` | 1 | Tiles are visited column by column in bands of this many clusters' rows, so that those in progress share operands in L2. |
    | `unroll` | 1 | Copies of the body of the consumers' K loop. |
    | `store_stages` | 0 | Output pieces that each consumer can hand to TMA without waiting. With 0, consumers store from their registers. |
    | `swap` | false | Computes the transposed tile, so that N takes WGMMA's 64 rows and M can be as short as 8. |
    | `split_k` | 1 | CTAs of a cluster that share out a tile's K. They add their totals in a fixed order. |
    | `ctas_per_sm` | 1 | CTAs that share an SM, with its registers and shared memory. |
    | `stream_b` | false | Tells L2 to drop B first, for when each tile of it is loaded only once. |
    | `skip_empty` | true | Where rows are grouped, does no work for pieces that lie past a group's end. CTAs then drift apart, and may share less in L2. |
    | `dynamic` | false | Each CTA claims its next tile from a counter in the workspace, so that tiles start in order whatever they cost. |
    | `halve_tail` | false | Cuts the tiles of a partial last wave in two by rows, to spread them over idle SMs. |
  }];
  let parameters = (ins
    "int64_t":$tile_m,
    "int64_t":$tile_n,
    "int64_t":$stages,
    DefaultValuedParameter<"int64_t", "1">:$consumers,
    DefaultValuedParameter<"int64_t", "1">:$cluster_m,
    DefaultValuedParameter<"int64_t", "1">:$cluster_n,
    DefaultValuedParameter<"int64_t", "1">:$band,
    DefaultValuedParameter<"int64_t", "1">:$unroll,
    DefaultValuedParameter<"int64_t", "0">:$store_stages,
    DefaultValuedParameter<"bool", "false">:$swap,
    DefaultValuedParameter<"int64_t", "1">:$split_k,
    DefaultValuedParameter<"int64_t", "1">:$ctas_per_sm,
    DefaultValuedParameter<"bool", "false">:$stream_b,
    DefaultValuedParameter<"bool", "true">:$skip_empty,
    DefaultValuedParameter<"bool", "false">:$dynamic,
    DefaultValuedParameter<"bool", "false">:$halve_tail);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getClusterSize() const {
      return getClusterM() * getClusterN() * getSplitK();
    }
    /// Whether a cluster's CTAs have different tiles, and share an operand.
    bool multicasts() const { return getClusterM() * getClusterN() > 1; }
    /// The sides of the tile as the tensor core sees it.
    int64_t getMmaRows() const { return getSwap() ? getTileN() : getTileM(); }
    int64_t getMmaColumns() const { return getSwap() ? getTileM() : getTileN(); }
  }];
}

#endif // FP8GEMM_ATTRIBUTES_TD
