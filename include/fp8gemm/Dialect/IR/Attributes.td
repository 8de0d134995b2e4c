// Scaling, grouping, the schedule and the target.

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
  I32EnumAttrCase<"KGrouped", 3, "k_grouped">,
  I32EnumAttrCase<"Batched", 4, "batched">,
  I32EnumAttrCase<"KFlat", 5, "k_flat">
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

def Fp8gemm_TilePart : Fp8gemm_Enum<"TilePart", "what a tile is to a matmul", [
  I32EnumAttrCase<"A", 0, "a">,
  I32EnumAttrCase<"B", 1, "b">,
  I32EnumAttrCase<"Accumulator", 2, "accumulator">
]>;

def Fp8gemm_Granularity : Fp8gemm_Enum<"Granularity", "what a consumer's vectors are", [
  I32EnumAttrCase<"Tiles", 0, "tiles">,
  I32EnumAttrCase<"Pieces", 1, "pieces">
]>;

// An attribute that the input may leave out. The first pass then infers it, in
// lib/Transforms/Upgrade.cpp.
class Fp8gemm_Inferred<Attr attr> : OptionalAttr<attr> {
  // With a default, builders may leave it out too.
  let defaultValue = returnType # "()";
  let constBuilderCall =
    "(($0) ? " # !subst("$0", "*($0)", attr.constBuilderCall) # " : nullptr)";
}

def Fp8gemm_InputKind : Fp8gemm_Enum<"InputKind", "what has a value of an epilogue's input", [
  I32EnumAttrCase<"Scalar", 0, "scalar">,
  I32EnumAttrCase<"Row", 1, "row">,
  I32EnumAttrCase<"Column", 2, "column">,
  I32EnumAttrCase<"Element", 3, "element">
]>;

def Fp8gemm_ExpertPath : Fp8gemm_Enum<"ExpertPath", "how tokens reach their experts", [
  I32EnumAttrCase<"Direct", 0, "direct">,
  I32EnumAttrCase<"Sorted", 1, "sorted">
]>;

def Fp8gemm_WeightFormat : Fp8gemm_Enum<"WeightFormat", "a type of 4-bit weight", [
  I32EnumAttrCase<"Mxfp4", 0, "mxfp4">,
  I32EnumAttrCase<"Int4", 1, "int4">
]> {
  let genSpecializedAttr = 0;
}

def Fp8gemm_PackingAttr : Fp8gemm_Attr<"Packing", "packing"> {
  let summary = "The form of 4-bit weights that `fp8gemm.pack_weights` gives";
  let description = [{
    The weights are `i32`, with eight in each. `<mxfp4>` is short for
    `<mxfp4, version = 1>`, the only version so far.

    | Format | A weight is | `b_scales` |
    |---|---|---|
    | `mxfp4` | E2M1 | `<1x128>` of `i32`, each with the exponents of four groups of 32 |
    | `int4` | -8 to 7 | `<1x32>` or `<1x128>`, of `bf16`, `f16` or `f32` |
  }];
  let parameters = (ins
    EnumParameter<Fp8gemm_WeightFormat>:$format,
    DefaultValuedParameter<"int64_t", "1">:$version);
  let assemblyFormat = "`<` $format (`,` `version` `=` $version^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Whether its scales are exponents, which unpacking folds into the weights.
    bool foldsScales() const { return getFormat() == WeightFormat::Mxfp4; }
    /// The FP8 type that holds each weight exactly.
    Type getUnpackedType() const;
  }];
}

// With a default, builders may leave it out.
def Fp8gemm_OptionalPacking : OptionalAttr<Fp8gemm_PackingAttr> {
  let defaultValue = "nullptr";
  let returnType = "::mlir::fp8gemm::PackingAttr";
  let convertFromStorage = "$_self";
  let constBuilderCall = "$0";
}

def Fp8gemm_ScalingAttr : Fp8gemm_Attr<"Scaling", "scaling"> {
  let summary = "The block of an operand that shares one scale";
  let description = [{
    Rows, then columns along K. `?` stands for the whole dimension.

    | Block | One scale for |
    |---|---|
    | `<1x128>` | each 128 elements of a row |
    | `<128x128>` | each square block |
    | `<1x32>`, `<64x64>` and so on | each block of 1, 32, 64 or 128 rows and 32, 64 or 128 columns |
    | `<1x?>` | each row |
    | `<?x?>` | the matrix |
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool variesAlongK() const { return ShapedType::isStatic(getColumns()); }
    /// How much of a block of K has one scale.
    int64_t getDepth() const { return variesAlongK() ? getColumns() : kPromotionDepth; }
  }];
}

def Fp8gemm_GroupingAttr : Fp8gemm_Attr<"Grouping", "grouping"> {
  let summary = "How the metadata of a grouped matmul is to be read";
  let description = [{
    `fp8gemm.grouped_matmul` describes the kinds. With `offsets`, each group may
    start on a multiple of `alignment` rows: `<offsets, alignment = 128>`.

    `batched` is the grouping of `fp8gemm.batch_matmul`. Each group is a whole
    matrix, so it has no metadata.
  }];
  let parameters = (ins
    EnumParameter<Fp8gemm_GroupingKind>:$kind,
    DefaultValuedParameter<"int64_t", "1">:$alignment);
  let assemblyFormat = "`<` $kind (`,` `alignment` `=` $alignment^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    const GroupingRules &getRules() const;
    /// Whether groups differ in their rows, so that tiles may be part empty.
    bool isAlongM() const { return getRules().ragged == RaggedSize::M; }
    /// Whether the groups divide K among them.
    bool isAlongK() const { return getRules().ragged == RaggedSize::K; }
    /// Whether the groups divide one matrix's rows among them.
    bool packsRows() const { return isAlongM() && getRules().aRank == 2; }
    /// Each group starts on a multiple of this many rows.
    int64_t getRowAlignment() const;
    /// Fails if the tiles or clusters of `schedule` could straddle two groups.
    LogicalResult verifySchedule(ScheduleAttr schedule,
                                 function_ref<InFlightDiagnostic()> emitError) const;
  }];
}

class Fp8gemm_Field<string type, string fallback = "">
    : AttrParameter<type, ""> {
  let defaultValue = !if(!empty(fallback), ?, fallback);
  string initializer = "{" # fallback # "}";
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
    | `split_k` | 1 | CTAs of a cluster that each take a part of a tile's K. They add their accumulators in a fixed order. |
    | `ctas_per_sm` | 1 | CTAs that share an SM, with its registers and shared memory. |
    | `stream_b` | false | Tells L2 to drop B first, for when each tile of it is loaded only once. |
    | `skip_empty` | true | Where rows are grouped, does no work for pieces that lie past a group's end. CTAs then drift apart, and may share less in L2. |
    | `dynamic` | false | Each CTA claims its next tile from a counter in the workspace, so that tiles start in order whatever they cost. |
    | `halve_tail` | false | Cuts the tiles of a partial last wave in two by rows, to spread them over idle SMs. |
  }];
  let parameters = (ins
    Fp8gemm_Field<"int64_t">:$tile_m,
    Fp8gemm_Field<"int64_t">:$tile_n,
    Fp8gemm_Field<"int64_t">:$stages,
    Fp8gemm_Field<"int64_t", "1">:$consumers,
    Fp8gemm_Field<"int64_t", "1">:$cluster_m,
    Fp8gemm_Field<"int64_t", "1">:$cluster_n,
    Fp8gemm_Field<"int64_t", "1">:$band,
    Fp8gemm_Field<"int64_t", "1">:$unroll,
    Fp8gemm_Field<"int64_t", "0">:$store_stages,
    Fp8gemm_Field<"bool", "false">:$swap,
    Fp8gemm_Field<"int64_t", "1">:$split_k,
    Fp8gemm_Field<"int64_t", "1">:$ctas_per_sm,
    Fp8gemm_Field<"bool", "false">:$stream_b,
    Fp8gemm_Field<"bool", "true">:$skip_empty,
    Fp8gemm_Field<"bool", "false">:$dynamic,
    Fp8gemm_Field<"bool", "false">:$halve_tail);
  let assemblyFormat = "`<` struct(params) `>`";

  // C++ builds and verifies a schedule through a struct of the same fields.
  defvar positions = !range(!size(parameters));
  defvar names = !foreach(i, positions, !getdagname(parameters, i));
  defvar fields = !foreach(i, positions, !getdagarg<Fp8gemm_Field>(parameters, i));
  defvar declarations = !foreach(i, positions, fields[i].cppType # " " # names[i]);
  let builders = [AttrBuilder<(ins "const Fields &":$fields),
    "return $_get($_ctxt, fields." # !interleave(names, ", fields.") # ");">];
  let genVerifyDecl = 1;
  let extraClassDefinition =
    "LogicalResult $cppClass::verify(function_ref<InFlightDiagnostic()> emitError, "
    # !interleave(declarations, ", ") # ") { return Fields{"
    # !interleave(names, ", ") # "}.verify(emitError); }";
  let extraClassDeclaration = "struct Fields {"
    # !interleave(!foreach(i, positions, declarations[i] # fields[i].initializer), ";") # [{;
      LogicalResult verify(function_ref<InFlightDiagnostic()> emitError) const;
    };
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

def Fp8gemm_TargetAttr : Fp8gemm_Attr<"Target", "target"> {
  let summary = "The GPU that schedules are chosen for";
  let description = [{
    It stands on a function, or on a module around it. The defaults are an H200's.
    A kernel is right on any Hopper GPU, whatever it was chosen for.

    ```mlir
    module attributes {fp8gemm.target = #fp8gemm.target<sm_count = 78>} { ... }
    ```

    | Field | Default | Meaning |
    |---|---|---|
    | `sm_count` | 132 | SMs. |
    | `large_cluster_sms` | 120 | The most SMs that clusters of more than two CTAs can cover. |
    | `bandwidth` | 4000 | What a kernel can read from device memory, in GB/s. |
  }];
  let parameters = (ins
    DefaultValuedParameter<"int64_t", "chip::kSmCount">:$sm_count,
    DefaultValuedParameter<"int64_t", "chip::kSmsForLargeClusters">:$large_cluster_sms,
    DefaultValuedParameter<"int64_t", "chip::kBandwidth">:$bandwidth);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The nearest one at or around `op`, or else the default.
    static TargetAttr lookUp(Operation *op);
  }];
}

#endif // FP8GEMM_ATTRIBUTES_TD
