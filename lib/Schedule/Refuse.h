// The error with which a budget turns a schedule down.

#ifndef FP8GEMM_LIB_SCHEDULE_REFUSE_H
#define FP8GEMM_LIB_SCHEDULE_REFUSE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {

template <typename... Values>
llvm::Error refuse(const char *format, Values... values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_SCHEDULE_REFUSE_H
