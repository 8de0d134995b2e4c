// Compiles only if the runtime's declarations agree with the toolkit's cuda.h.

#include "CudaDriver.h"

#include <cuda.h>

#include <array>
#include <type_traits>

using namespace fp8gemm::runtime::cuda;

static_assert(kSuccess == CUDA_SUCCESS);
static_assert(kErrorStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(kErrorNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
static_assert(kStreamNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(kErrorNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kErrorInvalidHandle == CUDA_ERROR_INVALID_HANDLE);
static_assert(kDeviceSmCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(kDeviceMemoryKilohertz == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
static_assert(kDeviceMemoryBusBits ==
              CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
static_assert(kResourceSms == CU_DEV_RESOURCE_TYPE_SM);
static_assert(offsetof(Resource, smCount) == offsetof(CUdevResource, sm));
static_assert(sizeof(Resource) >= sizeof(CUdevResource));
static_assert(kDeviceCapabilityMajor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kDeviceCapabilityMinor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kPointerMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(kPointerIsManaged == CU_POINTER_ATTRIBUTE_IS_MANAGED);
static_assert(kPointerDeviceOrdinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(kMemoryTypeHost == CU_MEMORYTYPE_HOST);
static_assert(kMemoryTypeDevice == CU_MEMORYTYPE_DEVICE);
static_assert(kMemoryAttachGlobal == CU_MEM_ATTACH_GLOBAL);
static_assert(kJitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(kJitLineInfo == CU_JIT_GENERATE_LINE_INFO);
static_assert(kJitErrorLogSize == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(kFunctionMaxDynamicSharedBytes ==
              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(kLaunchProgrammaticSerialization ==
              CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
static_assert(kCaptureStatusNone == CU_STREAM_CAPTURE_STATUS_NONE);
static_assert(kCaptureModeRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(kEventDisableTiming == CU_EVENT_DISABLE_TIMING);
static_assert(kUserObjectNoDestructorSync == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
static_assert(kGraphUserObjectMove == CU_GRAPH_USER_OBJECT_MOVE);
static_assert(kMapTypeU8 == CU_TENSOR_MAP_DATA_TYPE_UINT8);
static_assert(kMapTypeF16 == CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
static_assert(kMapTypeF32 == CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
static_assert(kMapTypeBF16 == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
static_assert(kMapInterleaveNone == CU_TENSOR_MAP_INTERLEAVE_NONE);
static_assert(kMapSwizzleNone == CU_TENSOR_MAP_SWIZZLE_NONE);
static_assert(kMapSwizzle32 == CU_TENSOR_MAP_SWIZZLE_32B);
static_assert(kMapSwizzle64 == CU_TENSOR_MAP_SWIZZLE_64B);
static_assert(kMapSwizzle128 == CU_TENSOR_MAP_SWIZZLE_128B);
static_assert(kMapL2Promotion256 == CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
static_assert(kMapFillZero == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);

static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(LaunchAttribute, value) ==
              offsetof(CUlaunchAttribute, value));
static_assert(sizeof(LaunchConfig) == sizeof(CUlaunchConfig));
static_assert(offsetof(LaunchConfig, block) ==
              offsetof(CUlaunchConfig, blockDimX));
static_assert(offsetof(LaunchConfig, sharedBytes) ==
              offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(LaunchConfig, stream) ==
              offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(LaunchConfig, attributes) ==
              offsetof(CUlaunchConfig, attrs));
static_assert(offsetof(LaunchConfig, attributeCount) ==
              offsetof(CUlaunchConfig, numAttrs));

/// A parameter as the calling convention sees it: a pointer, or an integer of
/// some size.
template <typename Type>
constexpr size_t kPassedAs =
    std::is_pointer_v<Type> ? 0 : sizeof(std::array<Type, 1>);

template <typename... Ours, typename... Theirs>
constexpr bool haveSameAbi(Result (*)(Ours...), CUresult (*)(Theirs...)) {
  return ((kPassedAs<Ours> == kPassedAs<Theirs>) && ...);
}

#define CHECK_ABI(member, symbol, ...)                                         \
  static_assert(                                                               \
      haveSameAbi(decltype(Driver::member)(), decltype (&(symbol))()));
FP8GEMM_CUDA_FUNCTIONS(CHECK_ABI)
