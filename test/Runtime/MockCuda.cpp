// A libcuda.so.1 that is as strict as the real one about contexts, shared
// memory and capture. Its device memory is host memory.

#include "MockCuda.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

using namespace fp8gemm::mock;
using namespace fp8gemm::runtime::cuda;

namespace {

constexpr Result kInvalidValue = 1;
constexpr Result kOutOfMemory = 2;
constexpr Result kInvalidContext = 201;
constexpr Result kInvalidPtx = 218;
constexpr Result kForbiddenInCapture = 900;

constexpr size_t kMemoryBytes = size_t(1) << 30;
constexpr unsigned kDefaultSharedBytes = 48 * 1024;
constexpr int kMaxSharedBytes = 227 * 1024;

struct Range {
  size_t size;
  Memory kind;
  int gpu;
};

/// Also serves as the handle of its one function.
struct MockModule {
  int gpu;
  unsigned sharedLimit = kDefaultSharedBytes;
};

std::map<Address, Range> ranges;
std::mutex launchMutex;
thread_local int captureMode = 0;
/// Its address is the one stream that the runtime can create.
char ownStream = 0;

std::array<MockContext, 2> primaryContexts = {{{0}, {1}}};

struct MockEvent {
  Context context;
  int launchCount = 0;
};

struct MockUserObject {
  void *data;
  void (*destroy)(void *);
};
std::vector<std::unique_ptr<MockUserObject>> graphObjects;

MockContext *getCurrent() {
  std::vector<Context> &stack = getContextStack();
  return stack.empty() ? nullptr : static_cast<MockContext *>(stack.back());
}

/// -1 if there is no context.
int getCurrentGpu() { return getCurrent() ? getCurrent()->gpu : -1; }

void *findOption(unsigned count, const int *keys, void **values, int key) {
  const int *found = std::find(keys, keys + count, key);
  return found == keys + count ? nullptr : values[found - keys];
}

Result compile(char *log) {
  const std::string &errors = getState().compileErrors;
  if (getCurrentGpu() < 0)
    return kInvalidContext;
  if (errors.empty())
    return kSuccess;
  if (log)
    std::memcpy(log, errors.c_str(), errors.size() + 1);
  return kInvalidPtx;
}

Result waitForGpu() {
  ++getState().waits;
  return getState().capturing ? kForbiddenInCapture : kSuccess;
}

} // namespace

State &fp8gemm::mock::getState() {
  static State state = [] {
    // Tests of the tools can reach the mock only through the environment.
    State initial;
    if (const char *capability = std::getenv("MOCK_CUDA_CAPABILITY"))
      initial.gpus = {{"Mock GPU", std::stoi(capability)}};
    if (std::getenv("MOCK_CUDA_NO_GPU"))
      initial.initResult = kErrorNoDevice;
    return initial;
  }();
  return state;
}

void fp8gemm::mock::destroyGraphs() {
  for (const auto &object : graphObjects)
    object->destroy(object->data);
  graphObjects.clear();
}

void fp8gemm::mock::reset() {
  destroyGraphs();
  getState() = State();
  getContextStack().clear();
  ranges.clear();
}

void fp8gemm::mock::registerMemory(const void *begin, size_t size, Memory kind,
                                   int gpu) {
  ranges[reinterpret_cast<Address>(begin)] = {size, kind, gpu};
}

std::vector<Context> &fp8gemm::mock::getContextStack() {
  thread_local std::vector<Context> stack;
  return stack;
}

#pragma GCC visibility push(default)
extern "C" {

// A definition below whose type differs from the runtime's does not compile.
#define DECLARE(member, symbol, ...) Result symbol(__VA_ARGS__);
FP8GEMM_CUDA_FUNCTIONS(DECLARE)

Result cuDriverGetVersion(int *version) {
  *version = getState().version;
  return getState().versionResult;
}

Result cuInit(unsigned) { return getState().initResult; }

Result cuGetErrorString(Result, const char **text) {
  *text = "mock failure";
  return kSuccess;
}

Result cuDeviceGetCount(int *count) {
  *count = static_cast<int>(getState().gpus.size());
  return kSuccess;
}

Result cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return kSuccess;
}

Result cuDeviceGetName(char *name, int size, int device) {
  std::snprintf(name, size, "%s", getState().gpus.at(device).name.c_str());
  return kSuccess;
}

Result cuDeviceGetAttribute(int *value, int attribute, int device) {
  const Gpu &gpu = getState().gpus.at(device);
  *value = std::map<int, int>{{kDeviceSmCount, gpu.smCount},
                              {kDeviceMemoryKilohertz, 2'619'000},
                              {kDeviceMemoryBusBits, 5120},
                              {kDeviceCapabilityMajor, gpu.capability / 10},
                              {kDeviceCapabilityMinor, gpu.capability % 10}}
               .at(attribute);
  return kSuccess;
}

Result cuDevicePrimaryCtxRetain(Context *context, int device) {
  ++getState().gpus.at(device).retainCount;
  *context = &primaryContexts.at(device);
  return kSuccess;
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  --getState().gpus.at(device).retainCount;
  return kSuccess;
}

Result cuCtxGetCurrent(Context *context) {
  *context = getCurrent();
  return kSuccess;
}

Result cuCtxGetDevice(int *device) {
  *device = getCurrentGpu();
  return getCurrent() ? kSuccess : kInvalidContext;
}

Result cuStreamGetGreenCtx(Stream, void **green) {
  bool isGreen = getCurrent() && getCurrent()->kind == MockContext::Green;
  *green = isGreen ? getCurrent() : nullptr;
  return kSuccess;
}

Result cuGreenCtxGetDevResource(void *, Resource *resource, int) {
  resource->smCount = 16;
  return kSuccess;
}

Result cuCtxPushCurrent_v2(Context context) {
  getContextStack().push_back(context);
  return kSuccess;
}

Result cuCtxPopCurrent_v2(Context *context) {
  cuCtxGetCurrent(context);
  getContextStack().pop_back();
  return kSuccess;
}

Result cuModuleLoadDataEx(Module *module, const void *, unsigned count,
                          int *keys, void **values) {
  if (getState().capturing && captureMode != kCaptureModeRelaxed)
    return kForbiddenInCapture;
  void *log = findOption(count, keys, values, kJitErrorLog);
  if (Result result = compile(static_cast<char *>(log)))
    return result;
  *module = new MockModule{getCurrentGpu()};
  ++getState().loadedModules;
  return kSuccess;
}

Result cuModuleUnload(Module module) {
  if (static_cast<MockModule *>(module)->gpu != getCurrentGpu())
    return kInvalidContext;
  delete static_cast<MockModule *>(module);
  --getState().loadedModules;
  return kSuccess;
}

Result cuModuleGetFunction(Function *function, Module module, const char *) {
  *function = module;
  return kSuccess;
}

Result cuFuncSetAttribute(Function function, int attribute, int value) {
  if (attribute != kFunctionMaxDynamicSharedBytes || value > kMaxSharedBytes)
    return kInvalidValue;
  static_cast<MockModule *>(function)->sharedLimit = value;
  return kSuccess;
}

Result cuLaunchKernelEx(const LaunchConfig *config, Function function,
                        void **parameters, void **) {
  const auto *module = static_cast<MockModule *>(function);
  if (module->gpu != getCurrentGpu() ||
      getCurrent()->kind == MockContext::Other)
    return kInvalidContext;
  if (config->sharedBytes > module->sharedLimit)
    return kInvalidValue;

  std::lock_guard<std::mutex> lock(launchMutex);
  State &state = getState();
  Launch &launch = state.lastLaunch;
  launch.config = *config;
  launch.gpu = module->gpu;
  launch.context = getCurrent();
  launch.dependent =
      config->attributeCount == 1 &&
      config->attributes[0].id == kLaunchProgrammaticSerialization &&
      config->attributes[0].value[0] == 1;
  for (size_t index = 0; index < state.parameterBytes.size(); ++index)
    std::memcpy(launch.parameters.at(index).data(), parameters[index],
                state.parameterBytes[index]);
  ++state.launchCount;
  return state.launchResult;
}

Result cuTensorMapEncodeTiled(void *result, int type, uint32_t rank,
                              void *address, const uint64_t *sizes,
                              const uint64_t *strides, const uint32_t *box,
                              const uint32_t *steps, int interleave,
                              int swizzle, int l2Promotion, int fill) {
  if (getCurrentGpu() < 0)
    return kInvalidContext;
  if (reinterpret_cast<uintptr_t>(result) % 64 != 0 ||
      interleave != kMapInterleaveNone ||
      std::count(steps, steps + rank, 1) != rank)
    return kInvalidValue;
  TensorMap map{};
  map.address = reinterpret_cast<uint64_t>(address);
  std::copy_n(sizes, rank, map.sizes.begin());
  std::copy_n(strides, rank - 1, map.strides.begin());
  std::copy_n(box, rank, map.box.begin());
  map.type = type;
  map.rank = rank;
  map.swizzle = swizzle;
  map.l2Promotion = l2Promotion;
  map.fill = fill;
  static_assert(sizeof(map) <= 128);
  std::memcpy(result, &map, sizeof(map));
  return kSuccess;
}

Result cuPointerGetAttributes(unsigned count, int *keys, void **values,
                              Address address) {
  auto next = ranges.upper_bound(address);
  if (next == ranges.begin())
    return kSuccess;
  const auto &[begin, range] = *--next;
  if (address - begin >= range.size)
    return kSuccess;
  auto answer = [&](int key, unsigned value) {
    if (void *slot = findOption(count, keys, values, key))
      *static_cast<unsigned *>(slot) = value;
  };
  answer(kPointerMemoryType,
         range.kind == Memory::Pinned ? kMemoryTypeHost : kMemoryTypeDevice);
  answer(kPointerIsManaged, range.kind == Memory::Managed);
  answer(kPointerDeviceOrdinal, range.gpu);
  return kSuccess;
}

Result cuMemAlloc_v2(Address *address, size_t size) {
  if (getCurrentGpu() < 0)
    return kInvalidContext;
  if (getState().capturing && captureMode != kCaptureModeRelaxed)
    return kForbiddenInCapture;
  if (size == 0 || size > kMemoryBytes)
    return size == 0 ? kInvalidValue : kOutOfMemory;
  void *memory = std::aligned_alloc(256, (size + 255) / 256 * 256);
  std::memset(memory, 0xff, size);
  registerMemory(memory, size, Memory::Device, getCurrentGpu());
  getState().allocatedBytes += size;
  *address = reinterpret_cast<Address>(memory);
  return kSuccess;
}

Result cuMemAllocManaged(Address *address, size_t size, unsigned flags) {
  Result result = flags == kMemoryAttachGlobal ? cuMemAlloc_v2(address, size)
                                               : kInvalidValue;
  if (result == kSuccess)
    ranges[*address].kind = Memory::Managed;
  return result;
}

Result cuMemFree_v2(Address address) {
  getState().allocatedBytes -= ranges[address].size;
  ranges.erase(address);
  std::free(reinterpret_cast<void *>(address));
  return kSuccess;
}

Result cuMemAllocAsync(Address *address, size_t size, Stream) {
  return cuMemAlloc_v2(address, size);
}

Result cuMemFreeAsync(Address address, Stream) {
  Launch &launch = getState().lastLaunch;
  for (const auto &parameter : launch.parameters)
    if (std::memcmp(parameter.data(), &address, sizeof(address)) == 0 &&
        *reinterpret_cast<int *>(address) == 0)
      ++getState().freesAfterUse;
  return cuMemFree_v2(address);
}

Result cuMemcpyAsync(Address to, Address from, size_t size, Stream) {
  if (getCurrentGpu() < 0)
    return kInvalidContext;
  std::memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from),
              size);
  return kSuccess;
}

Result cuMemsetD8Async(Address to, unsigned char value, size_t size,
                       Stream stream) {
  if (getState().capturing && stream != &ownStream)
    return kForbiddenInCapture;
  std::memset(reinterpret_cast<void *>(to), value, size);
  return kSuccess;
}

Result cuStreamCreate(Stream *stream, unsigned flags) {
  *stream = &ownStream;
  return flags == kStreamNonBlocking ? kSuccess : kInvalidValue;
}

Result cuStreamDestroy_v2(Stream) { return kSuccess; }

Result cuStreamSynchronize(Stream stream) {
  if (stream == &ownStream && captureMode == kCaptureModeRelaxed)
    return kSuccess;
  getState().lastSynchronized = getCurrent();
  return waitForGpu();
}

Result cuStreamWaitEvent(Stream, Event event, unsigned) {
  getState().streamWaits.push_back(
      {getCurrent(), static_cast<MockEvent *>(event)->context,
       static_cast<MockEvent *>(event)->launchCount});
  return kSuccess;
}

Result cuStreamGetId(Stream stream, unsigned long long *id) {
  static std::atomic<unsigned long long> lastThreadStream = 1ULL << 60;
  thread_local unsigned long long threadStream = ++lastThreadStream;
  auto handle = reinterpret_cast<uintptr_t>(stream);
  if (getState().streamIds.count(stream))
    *id = getState().streamIds[stream];
  else if (handle == kStreamPerThread)
    *id = threadStream;
  else
    *id = stream ? handle : reinterpret_cast<uintptr_t>(getCurrent());
  return getState().capturing ? kForbiddenInCapture : kSuccess;
}

Result cuStreamGetCaptureInfo_v3(Stream, int *status, uint64_t *id,
                                 Graph *graph, void *, void *, size_t *) {
  *status = getState().capturing;
  *id = getState().captureId;
  *graph = &graphObjects;
  return kSuccess;
}

Result cuUserObjectCreate(UserObject *object, void *data,
                          void (*destroy)(void *), unsigned, unsigned) {
  *object = new MockUserObject{data, destroy};
  return kSuccess;
}

Result cuGraphRetainUserObject(Graph graph, UserObject object, unsigned,
                               unsigned flags) {
  if (graph != &graphObjects || flags != kGraphUserObjectMove)
    return kInvalidValue;
  graphObjects.emplace_back(static_cast<MockUserObject *>(object));
  return kSuccess;
}

Result cuStreamIsCapturing(Stream, int *status) {
  *status = getState().capturing;
  return kSuccess;
}

Result cuThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, captureMode);
  return kSuccess;
}

// An event holds a count of launches, and each launch takes 10 microseconds.

Result cuEventCreate(Event *event, unsigned) {
  if (getCurrentGpu() < 0)
    return kInvalidContext;
  *event = new MockEvent{getCurrent()};
  ++getState().liveEvents;
  return kSuccess;
}

Result cuEventDestroy_v2(Event event) {
  delete static_cast<MockEvent *>(event);
  --getState().liveEvents;
  return kSuccess;
}

Result cuEventRecord(Event event, Stream) {
  *static_cast<MockEvent *>(event) = {getCurrent(), getState().launchCount};
  return kSuccess;
}

Result cuEventSynchronize(Event) { return waitForGpu(); }

Result cuEventElapsedTime(float *milliseconds, Event begin, Event end) {
  *milliseconds = 0.01F * (static_cast<MockEvent *>(end)->launchCount -
                           static_cast<MockEvent *>(begin)->launchCount);
  return kSuccess;
}

} // extern "C"
#pragma GCC visibility pop
