// The C API for errors and byte strings.

#include "Handles.h"

Fp8gemmErrorKind fp8gemmErrorGetKind(const Fp8gemmError *error) {
  return error->kind;
}

const char *fp8gemmErrorGetMessage(const Fp8gemmError *error) {
  return error->message.c_str();
}

void fp8gemmErrorDestroy(Fp8gemmError *error) { delete error; }

const char *fp8gemmBytesGetData(const Fp8gemmBytes *bytes) {
  return bytes->data.c_str();
}

size_t fp8gemmBytesGetSize(const Fp8gemmBytes *bytes) {
  return bytes->data.size();
}

void fp8gemmBytesDestroy(Fp8gemmBytes *bytes) { delete bytes; }

const char *fp8gemmGetVersion() { return FP8GEMM_VERSION; }
