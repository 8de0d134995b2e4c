// Builds the text of errors. Nothing is formatted until something fails.

#ifndef FP8GEMM_RUNTIME_MESSAGES_H
#define FP8GEMM_RUNTIME_MESSAGES_H

#include "fp8gemm/Runtime/Error.h"

#include <locale>
#include <sstream>
#include <string>

namespace fp8gemm::runtime {

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void fail(Fp8gemmErrorKind kind, const Parts &...parts) {
  throw Error(kind, concat(parts...));
}

/// `parts` continue a sentence whose subject is the argument.
template <typename... Parts>
[[noreturn]] void refuseArgument(const std::string &name,
                                 const Parts &...parts) {
  fail(FP8GEMM_ERROR_ARGUMENT, "argument '", name, "' ", parts...);
}

template <typename... Parts>
[[noreturn]] void refuseArtifact(const Parts &...parts) {
  fail(FP8GEMM_ERROR_ARTIFACT, "damaged artifact: ", parts...);
}

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_MESSAGES_H
