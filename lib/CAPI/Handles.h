// What stands behind the opaque types of fp8gemm-c/Support.h.

#ifndef FP8GEMM_LIB_CAPI_HANDLES_H
#define FP8GEMM_LIB_CAPI_HANDLES_H

#include "fp8gemm-c/Support.h"

#include <string>

struct Fp8gemmError {
  Fp8gemmErrorKind kind;
  std::string message;
};

struct Fp8gemmBytes {
  std::string data;
};

#endif // FP8GEMM_LIB_CAPI_HANDLES_H
