// The passes that choose schedules.

#ifndef FP8GEMM_SCHEDULE_PASSES_TD
#define FP8GEMM_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

def SelectSchedule : Pass<"fp8gemm-select-schedule", "::mlir::func::FuncOp"> {
  let summary = "Chooses a schedule for each matmul, or checks the given one";
  let description = [{
    The cost model chooses, unless a tuning file has an entry for the problem.
    A dense matmul whose M is dynamic, with no expected value, becomes one
    `scf.if` for each of a few schedules, which between them serve every M.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90a\"", "The chip to compile for">,
    Option<"expectedM", "expected-m", "int64_t", "0",
           "The likely value of a dynamic M; 0 leaves it to each op">,
    Option<"smLimit", "sm-limit", "int64_t", "0",
           "The most SMs that a launch will be allowed; 0 means all">,
    Option<"tuningFile", "tuning-file", "std::string", "",
           "Measured winners, which override the cost model">,
    Option<"explain", "explain", "bool", "false",
           "Gives the reasons for each choice as a remark">
  ];
}

def PlanExperts : Pass<"fp8gemm-plan-experts", "::mlir::func::FuncOp"> {
  let summary = "Chooses how an expert layer is carried out, for each range of tokens";
  let description = [{
    With few tokens, a `dispatch_matmul` or a `combine_matmul` stays one op, and
    is marked `direct`. With more, a `route` sorts the choices by expert, and each
    becomes a `grouped_matmul`: the first gathers its rows, and the second is
    followed by a `combine`. Each gets a schedule, as in `select-schedule`, and
    an `scf.if` on the number of tokens unless one choice serves.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
  let options = SelectSchedule.options;
}

#endif // FP8GEMM_SCHEDULE_PASSES_TD
