// The exception that the runtime and the emulator throw. The C API catches it.

#ifndef FP8GEMM_RUNTIME_ERROR_H
#define FP8GEMM_RUNTIME_ERROR_H

#include "fp8gemm-c/Support.h"

#include <stdexcept>
#include <string>

namespace fp8gemm::runtime {

class Error : public std::runtime_error {
public:
  Error(Fp8gemmErrorKind kind, const std::string &message)
      : std::runtime_error(message), kind(kind) {}

  Fp8gemmErrorKind getKind() const { return kind; }

private:
  Fp8gemmErrorKind kind;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_ERROR_H
