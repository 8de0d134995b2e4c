// What passes ask of an op, so that none needs a list of ops.

#ifndef FP8GEMM_INTERFACES_TD
#define FP8GEMM_INTERFACES_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

class Fp8gemm_Getter<string type, string name, string fallback = "">
    : InterfaceMethod<"", type, name, (ins), "", fallback>;

def Fp8gemm_MatmulOpInterface : OpInterface<"MatmulOpInterface"> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = "A scaled matmul, grouped or not.";
  let methods = [
    Fp8gemm_Getter<"::mlir::Value", "getA">,
    Fp8gemm_Getter<"::mlir::Value", "getAScales">,
    Fp8gemm_Getter<"::mlir::Value", "getB">,
    Fp8gemm_Getter<"::mlir::Value", "getBScales">,
    Fp8gemm_Getter<"::mlir::Value", "getD">,
    Fp8gemm_Getter<"::mlir::Value", "getDScales">,
    Fp8gemm_Getter<"::mlir::Value", "getGroups", "return {};">,
    Fp8gemm_Getter<"::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "InputKind", "getInputKind", (ins "unsigned":$position)>,
    Fp8gemm_Getter<"::mlir::Region &", "getEpilogue">,
    Fp8gemm_Getter<"bool", "getGated">,
    Fp8gemm_Getter<"bool", "getPowerOfTwo">,
    Fp8gemm_Getter<"::llvm::APFloat", "getMinAmax">,
    Fp8gemm_Getter<"ScalingAttr", "getAScaling">,
    Fp8gemm_Getter<"ScalingAttr", "getBScaling">,
    Fp8gemm_Getter<"PackingAttr", "getPacking", "return {};">,
    Fp8gemm_Getter<"GroupingAttr", "getGrouping", "return {};">,
    Fp8gemm_Getter<"ScheduleAttr", "getScheduleAttr">,
    Fp8gemm_Getter<"bool", "getAccumulate">,
    Fp8gemm_Getter<"bool", "getFastAccum">,
    Fp8gemm_Getter<"bool", "getBatchInvariant">,
    Fp8gemm_Getter<"bool", "getUnalignedOutput">,
    Fp8gemm_Getter<"bool", "getZeroPadding", "return false;">,
    Fp8gemm_Getter<"std::optional<uint64_t>", "getExpectedM">,
    Fp8gemm_Getter<"std::optional<uint64_t>", "getExpectedK">,
    InterfaceMethod<"", "void", "setScheduleAttr", (ins "ScheduleAttr":$schedule)>
  ];
}

def Fp8gemm_ExpertMatmulOpInterface
    : OpInterface<"ExpertMatmulOpInterface", [Fp8gemm_MatmulOpInterface]> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = "A matmul in which each token's ids choose among the matrices of B.";
  let methods = [
    Fp8gemm_Getter<"::mlir::Value", "getIds">,
    Fp8gemm_Getter<"::mlir::Value", "getWeights", "return {};">,
    Fp8gemm_Getter<"::mlir::Value", "getAddend", "return {};">,
    Fp8gemm_Getter<"uint64_t", "getFirstExpert">,
    Fp8gemm_Getter<"std::optional<uint64_t>", "getTotalExperts">,
    Fp8gemm_Getter<"std::optional<ExpertPath>", "getPath">,
    InterfaceMethod<"", "void", "setPath", (ins "std::optional<ExpertPath>":$path)>
  ];
  let extraClassDeclaration = [{
    /// How many experts each token chooses.
    int64_t getChoices() { return llvm::cast<ShapedType>(getIds().getType()).getDimSize(1); }
  }];
}

def Fp8gemm_MemoryBoundOpInterface
    : OpInterface<"MemoryBoundOpInterface", [DestinationStyleOpInterface]> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = "A level 0 op that needs no tensor core, and so no schedule.";
}

def Fp8gemm_TransposableOpInterface : OpInterface<"TransposableOpInterface"> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = "An op that can work on the transposes of its accumulators.";
  let methods = [
    InterfaceMethod<"Makes it do so. Its results' types are the caller's to change.",
      "void", "transpose", (ins), "", "return;">
  ];
}

def Fp8gemm_PiecewiseOpInterface : OpInterface<"PiecewiseOpInterface"> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = [{
    An op for which a piece of the result needs only the same piece of each
    accumulator that it takes.
  }];
  let methods = [
    InterfaceMethod<[{
      Moves what it reads or writes in memory to the piece that starts at `row`
      and `column`. Its results' types are the caller's to change.
    }], "void", "shiftToPiece", (ins "Value":$row, "Value":$column), "", "return;">
  ];
}

def Fp8gemm_MmaStartOpInterface : OpInterface<"MmaStartOpInterface"> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = "An op that starts a product, for one `fp8gemm.mma.wait` to finish.";
  let methods = [
    Fp8gemm_Getter<"::mlir::Value", "getRegisters">,
    Fp8gemm_Getter<"::mlir::MutableOperandRange", "getRegistersMutable">
  ];
}

def Fp8gemm_SlotAccessOpInterface : OpInterface<"SlotAccessOpInterface"> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = [{
    An op that fills, or reads, a buffer of a ring. Its effect on shared memory
    says which. The ring's protocol is verified, its roles are chosen and its
    barriers' counts are derived from these answers alone.
  }];
  let methods = [
    InterfaceMethod<"The role that runs it, or none if any can.",
      "std::optional<RoleKind>", "getRoleKind", (ins), "", "return RoleKind::Consumer;">,

    InterfaceMethod<"Of a writer: how the slot's barrier learns that it is done.",
      "Arrival", "getArrival", (ins), "", "return Arrival::ByWarps;">,
    InterfaceMethod<"Of a writer that arrives by bytes: how many each warp announces.",
      "Value", "countBytes", (ins "Emitter &":$emitter), "", "return {};">,
    InterfaceMethod<[{
      Of a writer: whether it fills the slot in other CTAs too. All of them must
      then release that slot, and outlive each other's releases.
    }], "bool", "writesOtherCtas", (ins), "", "return false;">,

    InterfaceMethod<[{
      The op until which it uses a slot that was taken in `block`. That must be
      in `block` too.
    }], "Operation *", "getEndOfUse", (ins "Block *":$block), "", "return $_op;">,
    InterfaceMethod<"Of a reader: whether its loads could pass a release to another CTA.",
      "bool", "needsReleaseFence", (ins), "", "return false;">
  ];
  let extraClassDeclaration = [{
    bool fillsSlot();
  }];
  let verify = "return verifySlotAccess($_op);";
}

#endif // FP8GEMM_INTERFACES_TD
