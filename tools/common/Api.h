// The library's C API with owners and exceptions, as the tools like it.

#ifndef FP8GEMM_TOOLS_COMMON_API_H
#define FP8GEMM_TOOLS_COMMON_API_H

#include "fp8gemm-c/Compiler.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Runtime/Error.h"

#include <memory>
#include <string>

namespace fp8gemm::tools {

struct Destroyer {
  void operator()(Fp8gemmError *error) const { fp8gemmErrorDestroy(error); }
  void operator()(Fp8gemmBytes *bytes) const { fp8gemmBytesDestroy(bytes); }
  void operator()(Fp8gemmTimer *timer) const { fp8gemmTimerDestroy(timer); }
  void operator()(Fp8gemmDevice *device) const { fp8gemmDeviceDestroy(device); }
  void operator()(Fp8gemmProgram *program) const {
    fp8gemmProgramDestroy(program);
  }
};

template <typename Handle>
using Owned = std::unique_ptr<Handle, Destroyer>;

/// Throws `error`, if there is one.
inline void check(Fp8gemmError *error) {
  if (Owned<Fp8gemmError> owned{error})
    throw runtime::Error(fp8gemmErrorGetKind(error),
                         fp8gemmErrorGetMessage(error));
}

/// Calls a function whose last parameter receives a new handle.
template <typename Handle, typename Function, typename... Arguments>
Owned<Handle> create(Function function, Arguments... arguments) {
  Handle *handle = nullptr;
  check(function(arguments..., &handle));
  return Owned<Handle>(handle);
}

/// Calls a function whose last parameter receives bytes.
template <typename Function, typename... Arguments>
std::string createString(Function function, Arguments... arguments) {
  Owned<Fp8gemmBytes> bytes = create<Fp8gemmBytes>(function, arguments...);
  return {fp8gemmBytesGetData(bytes.get()), fp8gemmBytesGetSize(bytes.get())};
}

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_COMMON_API_H
