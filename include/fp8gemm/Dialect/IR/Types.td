// The types of level 2, and the constraints that the ops share.

#ifndef FP8GEMM_TYPES_TD
#define FP8GEMM_TYPES_TD

include "fp8gemm/Dialect/IR/Dialect.td"

def Fp8gemm_BufferType : Fp8gemm_Type<"Buffer", "buffer"> {
  let summary = "buffer in shared memory";
  let description = [{
    | Rank | Holds | Example |
    |---|---|---|
    | 1 | scales, exponents, or a number | `!fp8gemm.buffer<256xf32>` |
    | 2 | a swizzled matrix | `!fp8gemm.buffer<64x128xbf16, swizzle = 128>` |
    | 3 | layers of partial sums or of maxima, in an order that its ops choose | `!fp8gemm.buffer<4x64x32xf32>` |

    A matrix is stored as panels, each `swizzle` bytes wide and as tall as the
    matrix. Within a panel, the index of each 16-byte chunk is XORed with the
    index of its 128-byte line, so that a column is spread over all banks.
  }];
  let parameters = (ins
    ArrayRefParameter<"int64_t">:$shape,
    "::mlir::Type":$elementType,
    "int64_t":$swizzle);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// A matrix with the widest swizzle that divides its rows.
    static BufferType getMatrix(int64_t rows, int64_t columns, Type elementType);
    static BufferType getScales(MLIRContext *context, int64_t count);

    bool isList() const { return getShape().size() == 1; }
    bool isMatrix() const { return getShape().size() == 2; }
    bool isStack() const { return getShape().size() == 3; }
    int64_t getRows() const { return getShape().front(); }
    int64_t getColumns() const { return getShape().back(); }
    /// The bytes of so many elements.
    int64_t getBytes(int64_t elements) const;
    int64_t getElementBytes() const { return getBytes(1); }
    int64_t getBytes() const { return getBytes(ShapedType::getNumElements(getShape())); }
    int64_t getAlignment() const;
    int64_t getPanelColumns() const {
      return getSwizzle() * CHAR_BIT / getElementType().getIntOrFloatBitWidth();
    }
    int64_t getPanelBytes() const { return getRows() * getSwizzle(); }
  }];
}

def Fp8gemm_RingType : Fp8gemm_Type<"Ring", "ring"> {
  let summary = "ring of slots";
  let description = [{
    A depth, and the buffers of one slot:
    `!fp8gemm.ring<4 x [<128x128xf8E4M3FN, swizzle = 128>, <128xf32>]>`.
  }];
  let parameters = (ins "int64_t":$depth, ArrayRefParameter<"BufferType">:$buffers);
  let assemblyFormat = "`<` $depth `x` ` ` `[` $buffers `]` `>`";
  let genVerifyDecl = 1;
}

def Fp8gemm_SlotType : Fp8gemm_Type<"Slot", "slot"> {
  let summary = "slot of a ring";
  let description = "The right to fill, or to read, one slot.";
}

def Fp8gemm_PendingType : Fp8gemm_Type<"Pending", "pending"> {
  let summary = "product still being computed";
  let description = "Only `fp8gemm.mma.wait` opens it.";
  let parameters = (ins "::mlir::VectorType":$result);
  let assemblyFormat = "`<` $result `>`";
}

defvar Fp8gemm_InputTypes = [F8E4M3FN, F8E5M2];
defvar Fp8gemm_OutputTypes = [BF16, F16, F32];
defvar Fp8gemm_FloatTypes = Fp8gemm_InputTypes # Fp8gemm_OutputTypes;
defvar Fp8gemm_ScaleTypes = [F32, F8E8M0FNU];
// Packed weights, and MXFP4's exponents, are words.
defvar Fp8gemm_WeightTypes = Fp8gemm_InputTypes # [I32];
defvar Fp8gemm_WeightScaleTypes = Fp8gemm_OutputTypes # [F8E8M0FNU, I32];

class Fp8gemm_MemRef<list<Type> types, list<int> ranks = [2, 3]> : ConfinedType<
    MemRefRankOf<types, ranks>, [HasStridesPred],
    "strided " # MemRefRankOf<types, ranks>.summary, "::mlir::MemRefType">;
class Fp8gemm_Vector<int rank, list<Type> types> : ConfinedType<
    VectorOfRankAndType<[rank], types>, [IsFixedVectorOfAnyRankTypePred],
    VectorOfRankAndType<[rank], types>.summary, "::mlir::VectorType">;

def Fp8gemm_Metadata : ConfinedType<MemRefRankOf<[I32], [1]>, [HasStridesPred],
    "strided 1D memref of i32 values", "::mlir::MemRefType">;
def Fp8gemm_Total : Fp8gemm_Vector<2, [F32]>;
def Fp8gemm_Scales : Fp8gemm_Vector<1, [F32]>;
def Fp8gemm_ScalesOrWords : Fp8gemm_Vector<1, [F32, I32]>;
def Fp8gemm_SpreadScales : Fp8gemm_Vector<2, [F32, I32]>;

#endif // FP8GEMM_TYPES_TD
