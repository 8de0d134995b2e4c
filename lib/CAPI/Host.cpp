// The runtime of host code: a layer on the runtime's C API that remembers
// programs, memory and the first error.

#include "fp8gemm-c/Host.h"

#include "Handles.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <utility>
#include <vector>

/// Sizes are rounded up by at most a quarter, so that few distinct ones occur.
static size_t getSizeClass(size_t size) {
  size_t step = 256;
  while (step <= size / 8)
    step *= 2;
  return std::max(size, ((std::max<size_t>(size, 1) - 1) / step + 1) * step);
}

struct Fp8gemmQueue {
  Fp8gemmQueue(Fp8gemmDevice *device, Fp8gemmLaunchOptions options)
      : device(device), options(options) {}
  Fp8gemmQueue(const Fp8gemmQueue &) = delete;
  Fp8gemmQueue &operator=(const Fp8gemmQueue &) = delete;

  ~Fp8gemmQueue() {
    wait();
    for (auto [artifact, program] : programs)
      fp8gemmProgramDestroy(program);
    for (auto [memory, kind] : allocations)
      fp8gemmDeviceFree(device, memory);
  }

  void launch(const char *artifact, size_t size, const Fp8gemmTensor *arguments,
              size_t count) {
    Fp8gemmProgram *&program = programs[artifact];
    if (error || (!program &&
                  !check(fp8gemmProgramLoad(device, artifact, size, &program))))
      return;
    Fp8gemmLaunchOptions given = options;
    size_t zeroedSize = 0;
    if (!check(fp8gemmProgramGetWorkspaceSize(program, arguments, count, &given,
                                              &given.workspaceSize,
                                              &zeroedSize)))
      return;
    given.workspace =
        given.workspaceSize ? allocate(given.workspaceSize, false) : nullptr;
    std::vector<char> zeros(zeroedSize);
    if (!error && check(fp8gemmDeviceCopy(device, given.workspace, zeros.data(),
                                          zeroedSize, given.stream)))
      check(fp8gemmProgramLaunch(program, arguments, count, &given));
    isBusy = true;
    release(given.workspace);
  }

  void wait() {
    if (std::exchange(isBusy, false))
      check(fp8gemmDeviceSynchronize(device, options.stream));
  }

  void *allocate(size_t size, bool managed) {
    Kind kind{getSizeClass(size), managed};
    if (auto spare = spares.find(kind); spare != spares.end())
      return spares.extract(spare).mapped();
    void *memory = nullptr;
    // After an error host ops still run, and need somewhere to write.
    if (!check((managed ? fp8gemmDeviceAllocateManaged
                        : fp8gemmDeviceAllocate)(device, kind.first, &memory)))
      return std::malloc(size);
    allocations[memory] = kind;
    return memory;
  }

  /// Whoever gets the memory next is behind its last user on the stream, or is
  /// a host op, which waits.
  void release(void *memory) {
    if (auto allocation = allocations.find(memory);
        allocation != allocations.end())
      spares.emplace(allocation->second, memory);
    else
      std::free(memory);
  }

  const void *getConstant(const void *data, size_t size) {
    if (auto known = constants.find(data); known != constants.end())
      return known->second;
    void *copy = nullptr;
    if (!check(fp8gemmDeviceAllocateManaged(device, size, &copy)))
      return data;
    allocations[copy] = {size, true};
    return constants[data] = std::memcpy(copy, data, size);
  }

  /// Keeps the first error, and returns whether `result` is none.
  bool check(Fp8gemmError *result) {
    std::unique_ptr<Fp8gemmError> owned(result);
    if (!error)
      error = std::move(owned);
    return !result;
  }

  /// A size class, and whether the memory is managed.
  using Kind = std::pair<size_t, bool>;

  Fp8gemmDevice *device;
  Fp8gemmLaunchOptions options;
  std::map<const char *, Fp8gemmProgram *> programs;
  std::map<const void *, const void *> constants;
  std::map<void *, Kind> allocations;
  std::multimap<Kind, void *> spares;
  std::unique_ptr<Fp8gemmError> error;
  bool isBusy = false;
};

static thread_local Fp8gemmQueue *givenQueue = nullptr;
/// Never destroyed: its buffers may be a function's results.
static thread_local Fp8gemmQueue *defaultQueue = nullptr;

static void exitOn(const Fp8gemmError *error) {
  if (!error)
    return;
  std::fprintf(stderr, "fp8gemm: %s\n", error->message.c_str());
  std::exit(1);
}

namespace {
/// This thread's queue, for one call. Nobody would ask the default one for its
/// errors, so they end the process.
struct CurrentQueue {
  static bool exists() { return givenQueue || defaultQueue; }

  CurrentQueue() {
    if (exists())
      return;
    const char *name = std::getenv("FP8GEMM_DEVICE");
    Fp8gemmDevice *device = nullptr;
    exitOn(name && std::strcmp(name, "emulator") == 0
               ? fp8gemmDeviceOpenEmulator(0, 0, &device)
               : fp8gemmDeviceOpenCuda(0, &device));
    defaultQueue = new Fp8gemmQueue(device, {});
  }
  ~CurrentQueue() {
    if (!givenQueue)
      exitOn(defaultQueue->error.get());
  }
  Fp8gemmQueue *operator->() const {
    return givenQueue ? givenQueue : defaultQueue;
  }
};
} // namespace

Fp8gemmError *fp8gemmQueueCreate(Fp8gemmDevice *device,
                                 const Fp8gemmLaunchOptions *options,
                                 Fp8gemmQueue **queue) {
  if (!device || !queue)
    return new Fp8gemmError{
        FP8GEMM_ERROR_ARGUMENT,
        "fp8gemmQueueCreate needs a device and a place for the queue"};
  *queue =
      new Fp8gemmQueue(device, options ? *options : Fp8gemmLaunchOptions{});
  return nullptr;
}

void fp8gemmQueueDestroy(Fp8gemmQueue *queue) {
  if (givenQueue == queue)
    givenQueue = nullptr;
  delete queue;
}

void fp8gemmQueueBegin(Fp8gemmQueue *queue) {
  givenQueue = queue;
  // The caller's own kernels may be writing the arguments.
  queue->isBusy = true;
}

Fp8gemmError *fp8gemmQueueEnd(Fp8gemmQueue *queue) {
  givenQueue = nullptr;
  return queue->error.release();
}

void fp8gemmHostLaunch(const char *artifact, size_t size,
                       const Fp8gemmTensor *arguments, size_t count) {
  CurrentQueue()->launch(artifact, size, arguments, count);
}

void fp8gemmHostWait() {
  if (CurrentQueue::exists())
    CurrentQueue()->wait();
}

void *fp8gemmHostAllocate(size_t size, int32_t managed) {
  return CurrentQueue()->allocate(size, managed != 0);
}

void fp8gemmHostFree(void *memory) {
  if (CurrentQueue::exists())
    CurrentQueue()->release(memory);
  else
    std::free(memory);
}

const void *fp8gemmHostGetConstant(const void *data, size_t size) {
  return CurrentQueue()->getConstant(data, size);
}
