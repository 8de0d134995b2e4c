// Builds calls to the functions of fp8gemm-c/Host.h, amid code on memrefs.

#ifndef FP8GEMM_LIB_HOST_RUNTIMECALLS_H
#define FP8GEMM_LIB_HOST_RUNTIMECALLS_H

#include "fp8gemm/Support/Emitter.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"

namespace mlir::fp8gemm {

/// Declares the function if need be. Returns its result, if it has one.
Value callRuntime(Emitter &host, StringRef name, ValueRange arguments = {},
                  Type result = {});

/// What `memref` will be in the LLVM dialect. The cast in between goes with
/// `--reconcile-unrealized-casts`.
MemRefDescriptor getDescriptor(Emitter &host, Value memref);

/// The address of the first element.
Value getAddress(Emitter &host, Value memref);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_HOST_RUNTIMECALLS_H
