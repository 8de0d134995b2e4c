// MLIR 22 crashes while it parses or verifies a few kinds of invalid upstream
// ops, and on deep nesting, before any pass could refuse them. So the text is
// searched for them.

#ifndef FP8GEMM_LIB_CAPI_PARSERFAULTS_H
#define FP8GEMM_LIB_CAPI_PARSERFAULTS_H

#include "llvm/Support/LogicalResult.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::fp8gemm {

/// Fails, and prints a diagnostic to `errors`, if `source` has one.
llvm::LogicalResult checkForParserFaults(llvm::MemoryBufferRef source,
                                         llvm::raw_ostream &errors);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CAPI_PARSERFAULTS_H
