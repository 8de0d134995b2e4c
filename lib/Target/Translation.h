// The two halves of an artifact.

#ifndef FP8GEMM_LIB_TARGET_TRANSLATION_H
#define FP8GEMM_LIB_TARGET_TRANSLATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/JSON.h"

namespace mlir::fp8gemm {

/// `kernels` is in the LLVM and NVVM dialects.
FailureOr<std::string> translateToPtx(gpu::GPUModuleOp kernels);

/// `host` launches outlined kernels. docs/artifact.md has the format.
FailureOr<llvm::json::Object> translateToPlan(func::FuncOp host);

/// An integer that the host computes from the arguments' sizes and strides.
FailureOr<llvm::json::Value> translateToExpression(Value value);

/// What passes between the kernels of `host`, in the plan's order.
SmallVector<memref::AllocOp> getIntermediates(func::FuncOp host);

/// Which of the host function's arguments `memref` is. Its intermediates are
/// counted after those.
FailureOr<int64_t> getArgumentPosition(Value memref);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TARGET_TRANSLATION_H
