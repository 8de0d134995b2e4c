// The passes that choose schedules.

#ifndef FP8GEMM_SCHEDULE_PASSES_H
#define FP8GEMM_SCHEDULE_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Schedule/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_PASSES_H
