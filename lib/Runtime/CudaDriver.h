// The few parts of the CUDA driver's interface that we use, declared here so
// that building needs no CUDA toolkit.

#ifndef FP8GEMM_LIB_RUNTIME_CUDADRIVER_H
#define FP8GEMM_LIB_RUNTIME_CUDADRIVER_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace fp8gemm::runtime::cuda {

// Handles are opaque pointers and enumerations are ints. CudaAbiTest.cpp
// compares all of this with cuda.h wherever that is installed.
using Result = int;
using Context = void *;
using Module = void *;
using Function = void *;
using Stream = void *;
using Event = void *;
using Graph = void *;
using UserObject = void *;
using Address = unsigned long long;

constexpr Result kSuccess = 0;
constexpr Result kErrorNotInitialized = 3;
constexpr Result kErrorStubLibrary = 34;
constexpr Result kErrorNoDevice = 100;
constexpr Result kErrorInvalidHandle = 400;

constexpr int kDeviceSmCount = 16;
constexpr int kDeviceMemoryKilohertz = 36;
constexpr int kDeviceMemoryBusBits = 37;
constexpr int kDeviceCapabilityMajor = 75;
constexpr int kDeviceCapabilityMinor = 76;

constexpr int kPointerMemoryType = 2;
constexpr int kPointerIsManaged = 8;
constexpr int kPointerDeviceOrdinal = 9;
constexpr unsigned kMemoryTypeHost = 1;
constexpr unsigned kMemoryTypeDevice = 2;
constexpr unsigned kMemoryAttachGlobal = 1;

constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogSize = 6;
constexpr int kJitLineInfo = 13;

constexpr int kFunctionMaxDynamicSharedBytes = 8;
constexpr int kLaunchProgrammaticSerialization = 6;
constexpr int kCaptureStatusNone = 0;
constexpr int kCaptureModeRelaxed = 2;
constexpr unsigned kStreamNonBlocking = 1;
/// The last of the handles that stand for a context's default streams.
constexpr uintptr_t kStreamPerThread = 2;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kUserObjectNoDestructorSync = 1;
constexpr unsigned kGraphUserObjectMove = 1;

constexpr int kMapTypeU8 = 0;
constexpr int kMapTypeF16 = 6;
constexpr int kMapTypeF32 = 7;
constexpr int kMapTypeBF16 = 9;
constexpr int kMapInterleaveNone = 0;
constexpr int kMapSwizzleNone = 0;
constexpr int kMapSwizzle32 = 1;
constexpr int kMapSwizzle64 = 2;
constexpr int kMapSwizzle128 = 3;
constexpr int kMapL2Promotion128 = 2;
constexpr int kMapL2Promotion256 = 3;
constexpr int kMapFillZero = 0;

constexpr int kResourceSms = 1;

/// The start of `CUdevResource`, with room for what later drivers add.
struct Resource {
  unsigned char header[96];
  unsigned smCount;
  unsigned char rest[156];
};

struct LaunchAttribute {
  int id;
  /// A union in cuda.h. The attributes that we set use its first int.
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// X(member of Driver, symbol in libcuda, parameter types...)
// clang-format off
#define FP8GEMM_CUDA_FUNCTIONS(X)                                              \
  X(init, cuInit, unsigned)                                                    \
  X(getErrorString, cuGetErrorString, Result, const char **)                   \
  X(getDeviceCount, cuDeviceGetCount, int *)                                   \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(getDeviceName, cuDeviceGetName, char *, int, int)                          \
  X(getDeviceAttribute, cuDeviceGetAttribute, int *, int, int)                 \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, Context *, int)            \
  X(releasePrimaryContext, cuDevicePrimaryCtxRelease_v2, int)                  \
  X(getCurrentContext, cuCtxGetCurrent, Context *)                             \
  X(getContextDevice, cuCtxGetDevice, int *)                                   \
  X(getGreenContext, cuStreamGetGreenCtx, Stream, void **)                     \
  X(getGreenResource, cuGreenCtxGetDevResource, void *, Resource *, int)       \
  X(pushContext, cuCtxPushCurrent_v2, Context)                                 \
  X(popContext, cuCtxPopCurrent_v2, Context *)                                 \
  X(loadModule, cuModuleLoadDataEx,                                            \
    Module *, const void *, unsigned, int *, void **)                          \
  X(unloadModule, cuModuleUnload, Module)                                      \
  X(getFunction, cuModuleGetFunction, Function *, Module, const char *)        \
  X(setFunctionAttribute, cuFuncSetAttribute, Function, int, int)              \
  X(launchKernel, cuLaunchKernelEx,                                            \
    const LaunchConfig *, Function, void **, void **)                          \
  X(encodeTensorMap, cuTensorMapEncodeTiled,                                   \
    void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,         \
    const uint32_t *, const uint32_t *, int, int, int, int)                    \
  X(getPointerAttributes, cuPointerGetAttributes,                              \
    unsigned, int *, void **, Address)                                         \
  X(allocate, cuMemAlloc_v2, Address *, size_t)                                \
  X(allocateManaged, cuMemAllocManaged, Address *, size_t, unsigned)           \
  X(deallocate, cuMemFree_v2, Address)                                         \
  X(allocateAsync, cuMemAllocAsync, Address *, size_t, Stream)                 \
  X(deallocateAsync, cuMemFreeAsync, Address, Stream)                          \
  X(copyAsync, cuMemcpyAsync, Address, Address, size_t, Stream)                \
  X(fillAsync, cuMemsetD8Async, Address, unsigned char, size_t, Stream)        \
  X(createStream, cuStreamCreate, Stream *, unsigned)                          \
  X(destroyStream, cuStreamDestroy_v2, Stream)                                 \
  X(synchronizeStream, cuStreamSynchronize, Stream)                            \
  X(waitForEvent, cuStreamWaitEvent, Stream, Event, unsigned)                  \
  X(getStreamId, cuStreamGetId, Stream, unsigned long long *)                  \
  X(getCaptureStatus, cuStreamIsCapturing, Stream, int *)                      \
  X(getCaptureInfo, cuStreamGetCaptureInfo_v3,                                 \
    Stream, int *, uint64_t *, Graph *, void *, void *, size_t *)              \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, int *)             \
  X(createUserObject, cuUserObjectCreate,                                      \
    UserObject *, void *, void (*)(void *), unsigned, unsigned)                \
  X(retainUserObject, cuGraphRetainUserObject,                                 \
    Graph, UserObject, unsigned, unsigned)                                     \
  X(createEvent, cuEventCreate, Event *, unsigned)                             \
  X(destroyEvent, cuEventDestroy_v2, Event)                                    \
  X(recordEvent, cuEventRecord, Event, Stream)                                 \
  X(synchronizeEvent, cuEventSynchronize, Event)                               \
  X(getElapsedTime, cuEventElapsedTime, float *, Event, Event)
// clang-format on

/// The driver's entry points.
struct Driver {
  /// Throws if `library` is missing or too old, or finds no GPU. The library
  /// stays loaded for good, since the driver runs threads of its own.
  static Driver load(const char *library = "libcuda.so.1");

  std::string describe(Result result) const;
  /// Throws unless `result` is success. `action` completes "failed to".
  void check(Result result, const char *action) const;

#define FP8GEMM_DECLARE(member, symbol, ...)                                   \
  Result (*member)(__VA_ARGS__) = nullptr; // NOLINT(bugprone-macro-parentheses)
  FP8GEMM_CUDA_FUNCTIONS(FP8GEMM_DECLARE)
#undef FP8GEMM_DECLARE
};

/// Programs and memory may come and go while a graph is being captured. By
/// default the driver would take that as a reason to abandon the capture.
class RelaxedCaptureScope {
public:
  explicit RelaxedCaptureScope(const Driver &driver) : driver(driver) {
    driver.exchangeCaptureMode(&mode);
  }
  ~RelaxedCaptureScope() { driver.exchangeCaptureMode(&mode); }

private:
  const Driver &driver;
  int mode = kCaptureModeRelaxed;
};

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_CUDADRIVER_H
