// The rewrites within one level.

#ifndef FP8GEMM_TRANSFORMS_PASSES_H
#define FP8GEMM_TRANSFORMS_PASSES_H

#include "fp8gemm/Dialect/ExternalModels/Models.h"
#include "fp8gemm/Schedule/Passes.h"
#include "fp8gemm/Transforms/Step.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Transforms/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_PASSES_H
