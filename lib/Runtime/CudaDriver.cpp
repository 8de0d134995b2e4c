// Finds the CUDA driver at run time, so that nothing links against it.

#include "CudaDriver.h"

#include "fp8gemm/Runtime/Messages.h"

#include <dlfcn.h>

namespace fp8gemm::runtime::cuda {

/// CUDA 12.7, whose driver is the first to read PTX 8.6.
constexpr int kMinVersion = 12070;

template <typename Pointer>
static void resolve(void *library, const char *symbol, Pointer &pointer) {
  pointer = reinterpret_cast<Pointer>(dlsym(library, symbol));
  if (!pointer)
    fail(FP8GEMM_ERROR_NO_DEVICE, "the NVIDIA driver lacks ", symbol,
         "; reinstall the driver");
}

static void checkVersion(void *library) {
  Result (*getVersion)(int *) = nullptr;
  resolve(library, "cuDriverGetVersion", getVersion);
  int version = 0;
  if (getVersion(&version) == kErrorStubLibrary)
    fail(FP8GEMM_ERROR_NO_DEVICE,
         "no NVIDIA driver: libcuda is the CUDA toolkit's stub; take its "
         "directory off LD_LIBRARY_PATH");
  if (version < kMinVersion)
    fail(FP8GEMM_ERROR_NO_DEVICE, "the NVIDIA driver supports CUDA ",
         version / 1000, ".", version % 1000 / 10,
         ", but PTX 8.6 needs CUDA 12.7; install driver 565 or later");
}

Driver Driver::load(const char *library) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail(FP8GEMM_ERROR_NO_DEVICE, "no NVIDIA driver: ", dlerror());
  // An old driver also lacks symbols, but its age is the better explanation.
  checkVersion(handle);

  Driver driver;
#define FP8GEMM_RESOLVE(member, symbol, ...)                                   \
  resolve(handle, #symbol, driver.member);
  FP8GEMM_CUDA_FUNCTIONS(FP8GEMM_RESOLVE)
#undef FP8GEMM_RESOLVE

  Result result = driver.init(0);
  if (result == kErrorNoDevice)
    fail(FP8GEMM_ERROR_NO_DEVICE,
         "no GPU: the NVIDIA driver sees none; check nvidia-smi and "
         "CUDA_VISIBLE_DEVICES");
  if (result == kErrorNotInitialized)
    fail(FP8GEMM_ERROR_NO_DEVICE,
         "the NVIDIA driver cannot start, as happens in a process forked from "
         "one that has used CUDA; fork earlier, or spawn the process");
  if (result != kSuccess)
    fail(FP8GEMM_ERROR_NO_DEVICE,
         "the NVIDIA driver cannot start: ", driver.describe(result));
  return driver;
}

std::string Driver::describe(Result result) const {
  const char *text = nullptr;
  getErrorString(result, &text);
  return concat(text ? text : "unknown error", " (CUDA error ", result, ")");
}

void Driver::check(Result result, const char *action) const {
  if (result != kSuccess)
    fail(FP8GEMM_ERROR_DEVICE, "the NVIDIA driver failed to ", action, ": ",
         describe(result));
}

} // namespace fp8gemm::runtime::cuda
