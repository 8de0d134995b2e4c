// Ops of the transform dialect, with which a script raises, fuses and schedules.

#ifndef FP8GEMM_TRANSFORM_OPS_TD
#define FP8GEMM_TRANSFORM_OPS_TD

include "fp8gemm/Dialect/IR/Attributes.td"
include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Fp8gemm_PassTransformOp<string mnemonic>
    : Op<Transform_Dialect, "fp8gemm." # mnemonic, [
        DeclareOpInterfaceMethods<TransformOpInterface>,
        FunctionalStyleTransformOpTrait, MemoryEffectsOpInterface]> {
  let results = (outs TransformHandleTypeInterface:$transformed,
                      TransformHandleTypeInterface:$matmuls);
  let assemblyFormat = "$target attr-dict `:` functional-type(operands, results)";
}

def Fp8gemmRaiseOp : Fp8gemm_PassTransformOp<"raise"> {
  let summary = "Runs `fp8gemm-raise` on functions";
  let description = [{
    The target is functions, or ops that hold some. Its handle is consumed, since
    any op within may be replaced. The results are the same ops, and all the
    matmuls that are now in them. The attributes are the pass's options.
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       UnitAttr:$ignore_rounding, UnitAttr:$explain);
}

def Fp8gemmFuseEpilogueOp : Fp8gemm_PassTransformOp<"fuse_epilogue"> {
  let summary = "Runs `fp8gemm-fuse-epilogue` on functions";
  let description = "Its handles are those of `transform.fp8gemm.raise`.";
  let arguments = (ins TransformHandleTypeInterface:$target, UnitAttr:$explain);
}

def Fp8gemmSetScheduleOp : Op<Transform_Dialect, "fp8gemm.set_schedule", [
    TransformOpInterface, TransformEachOpTrait,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Gives matmuls a schedule";
  let description = [{
    A matmul that cannot have the schedule is left as it was, with a silenceable
    failure that gives the reason. The handle stays valid.
  }];
  let arguments = (ins TransformHandleTypeInterface:$target, Fp8gemm_ScheduleAttr:$schedule);
  let assemblyFormat = "$target $schedule attr-dict `:` type($target)";
  let extraClassDeclaration = [{
    DiagnosedSilenceableFailure applyToOne(
        TransformRewriter &rewriter, fp8gemm::MatmulOpInterface matmul,
        ApplyToEachResultList &results, TransformState &state);
  }];
}

#endif // FP8GEMM_TRANSFORM_OPS_TD
