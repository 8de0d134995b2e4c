// What the passes need to know of the level 0 ops.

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

def Fp8gemm_MemoryBoundOpInterface
    : OpInterface<"MemoryBoundOpInterface", [DestinationStyleOpInterface]> {
  let cppNamespace = "::mlir::fp8gemm";
  let description = "A level 0 op that needs no tensor core, and so no schedule.";
}

#endif // FP8GEMM_INTERFACES_TD
