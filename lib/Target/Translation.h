// The two halves of an artifact.

#ifndef FP8GEMM_LIB_TARGET_TRANSLATION_H
#define FP8GEMM_LIB_TARGET_TRANSLATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/JSON.h"

namespace mlir::fp8gemm {

/// The function that calls all of the module's others, with those inlined.
FailureOr<func::FuncOp> inlineIntoOneFunction(ModuleOp module);

/// `kernels` is in the LLVM and NVVM dialects.
FailureOr<std::string> translateToPtx(gpu::GPUModuleOp kernels);

/// `host` launches outlined kernels. docs/artifact.md has the format.
FailureOr<llvm::json::Object> translateToPlan(func::FuncOp host,
                                              bool hasConstantData);

/// The plan's `arguments` and `results`. `host` need only be on memrefs.
FailureOr<llvm::json::Object> translateToSignature(func::FuncOp host);

/// The constant's elements in row-major order. Nothing if it lacks its data, or
/// has more than 1 GiB.
std::optional<std::string> translateToBase64(memref::GetGlobalOp constant);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TARGET_TRANSLATION_H
