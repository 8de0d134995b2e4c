// The passes that fit a whole function, as a front end exports it, to one
// launch plan.

#ifndef FP8GEMM_TRANSFORMS_FUNCTIONPASSES_H
#define FP8GEMM_TRANSFORMS_FUNCTIONPASSES_H

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

/// Marks a cast whose sizes are asserted.
constexpr StringLiteral kAssertedAttrName = "fp8gemm.asserted";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Transforms/FunctionPasses.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_FUNCTIONPASSES_H
