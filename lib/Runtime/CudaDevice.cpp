// The Device interface on a GPU.

#include "fp8gemm/Runtime/CudaDevice.h"

#include "CudaKernels.h"
#include "CudaStreams.h"
#include "CudaWorkspaces.h"
#include "fp8gemm/Runtime/Messages.h"

#include <algorithm>
#include <sys/uio.h>
#include <unistd.h>

namespace fp8gemm::runtime {
namespace cuda {
namespace {

/// Indexed by TensorMapSpec::ElementType.
constexpr std::array<int, 4> kMapTypes = {kMapTypeU8, kMapTypeBF16, kMapTypeF16,
                                          kMapTypeF32};

int getMapSwizzle(unsigned bytes) {
  return bytes == 128  ? kMapSwizzle128
         : bytes == 64 ? kMapSwizzle64
         : bytes == 32 ? kMapSwizzle32
                       : kMapSwizzleNone;
}

Address toAddress(const void *pointer) {
  return reinterpret_cast<Address>(pointer);
}

/// Asks the kernel, so that an address with no memory behind it is no fault.
bool canHostRead(const void *address) {
  char byte = 0;
  iovec to = {&byte, 1}, from = {const_cast<void *>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

class EventTimer final : public Timer {
public:
  explicit EventTimer(std::shared_ptr<const PrimaryContext> owner)
      : context(std::move(owner)), driver(context->getDriver()),
        begin(createEvent()), end(createEvent()) {}

  void start(void *stream) override {
    StreamScope scope(*context, stream);
    driver.check(driver.recordEvent(begin.get(), stream), "start the timer");
  }

  double stop(void *stream) override {
    StreamScope scope(*context, stream);
    driver.check(driver.recordEvent(end.get(), stream), "stop the timer");
    driver.check(driver.synchronizeEvent(end.get()), "finish the timed work");
    float milliseconds = 0;
    driver.check(driver.getElapsedTime(&milliseconds, begin.get(), end.get()),
                 "read the timer");
    return milliseconds * 1e-3;
  }

private:
  using OwnedEvent = std::unique_ptr<void, Result (*)(Event)>;

  OwnedEvent createEvent() const {
    PrimaryContext::Scope scope(*context);
    Event event = nullptr;
    driver.check(driver.createEvent(&event, 0), "create a timer");
    return {event, driver.destroyEvent};
  }

  std::shared_ptr<const PrimaryContext> context;
  const Driver &driver;
  OwnedEvent begin;
  OwnedEvent end;
};

class CudaDevice final : public Device {
public:
  explicit CudaDevice(int ordinal)
      : context(std::make_shared<const PrimaryContext>(ordinal)),
        driver(context->getDriver()), workspaces(*context) {}

  std::string getName() const override { return context->getName(); }
  unsigned getSmCount() const override { return context->getSmCount(); }
  unsigned getStreamSmCount(void *stream) const override {
    return context->getStreamSmCount(stream);
  }
  unsigned getBandwidth() const override { return context->getBandwidth(); }

  std::vector<std::unique_ptr<Kernel>>
  loadKernels(const std::string &ptx,
              const std::vector<KernelSpec> &specs) override {
    return cuda::loadKernels(context, ptx, specs);
  }

  TensorMap encodeTensorMap(const TensorMapSpec &spec) override {
    constexpr std::array<uint32_t, TensorMapSpec::kMaxRank> kEveryElement = {
        1, 1, 1, 1, 1};
    PrimaryContext::Scope scope(*context);
    TensorMap map;
    driver.check(
        driver.encodeTensorMap(
            &map, kMapTypes[size_t(spec.elementType)], spec.rank,
            reinterpret_cast<void *>(spec.address), spec.sizes.data(),
            spec.outerStrides.data(), spec.box.data(), kEveryElement.data(),
            kMapInterleaveNone, getMapSwizzle(spec.swizzleBytes),
            spec.fetchesAhead ? kMapL2Promotion256 : kMapL2Promotion128,
            kMapFillZero),
        "encode a tensor map");
    return map;
  }

  std::string diagnoseAddress(const void *address,
                              void *stream) const override {
    // For memory that the driver has never seen, the type stays 0.
    unsigned memoryType = 0;
    unsigned managed = 0;
    int owner = 0;
    std::array<int, 3> keys = {kPointerMemoryType, kPointerIsManaged,
                               kPointerDeviceOrdinal};
    std::array<void *, 3> values = {&memoryType, &managed, &owner};
    {
      PrimaryContext::Scope scope(*context);
      driver.check(driver.getPointerAttributes(keys.size(), keys.data(),
                                               values.data(),
                                               toAddress(address)),
                   "look up a pointer");
    }

    int ordinal = context->getOrdinal();
    if (managed)
      return {};
    if (memoryType == 0 && !canHostRead(address)) {
      // What a graph allocates is only an address until the graph is launched.
      StreamScope scope(*context, stream);
      if (isCapturing(stream))
        return {};
      return "points to no memory; it may have been freed, or belong to a CUDA "
             "graph that has not been launched";
    }
    if (memoryType != kMemoryTypeDevice)
      return concat("is in host memory, but the program runs on GPU ", ordinal,
                    "; move it to that GPU");
    if (owner != ordinal)
      return concat("is on GPU ", owner, ", but the program runs on GPU ",
                    ordinal, "; put all arguments on one GPU");
    return {};
  }

  LentWorkspace lendWorkspace(void *stream) override {
    return workspaces.lend(stream);
  }

  void *allocate(size_t size) override { return allocate(size, false); }
  void *allocateManaged(size_t size) override { return allocate(size, true); }

  void deallocate(void *memory) noexcept override {
    PrimaryContext::Scope scope(*context);
    RelaxedCaptureScope relaxed(driver);
    driver.deallocate(toAddress(memory));
  }

  void copy(void *to, const void *from, size_t size, void *stream) override {
    StreamScope scope(*context, stream);
    refuseCapture(stream, "cannot wait for a copy while the stream is being "
                          "captured; put numbers on the device and check "
                          "groups outside the CUDA graph");
    RelaxedCaptureScope relaxed(driver);
    driver.check(driver.copyAsync(toAddress(to), toAddress(from), size, stream),
                 "copy memory");
    driver.check(driver.synchronizeStream(stream), "finish the stream's work");
  }

  void write(void *to, const void *from, size_t size) override {
    runApart(*context, "copy memory", [&](Stream stream) {
      return driver.copyAsync(toAddress(to), toAddress(from), size, stream);
    });
  }

  void synchronize(void *stream) override {
    StreamScope scope(*context, stream);
    refuseCapture(stream, "cannot wait for a stream that is being captured");
    RelaxedCaptureScope relaxed(driver);
    driver.check(driver.synchronizeStream(stream), "finish the stream's work");
  }

  std::unique_ptr<Timer> createTimer() override {
    return std::make_unique<EventTimer>(context);
  }

private:
  void *allocate(size_t size, bool managed) {
    PrimaryContext::Scope scope(*context);
    RelaxedCaptureScope relaxed(driver);
    Address address = 0;
    // The driver refuses a size of 0.
    size_t bytes = std::max<size_t>(size, 1);
    Result result =
        managed ? driver.allocateManaged(&address, bytes, kMemoryAttachGlobal)
                : driver.allocate(&address, bytes);
    if (result != kSuccess)
      fail(FP8GEMM_ERROR_DEVICE, "cannot allocate ", size, " bytes on GPU ",
           context->getOrdinal(), ": ", driver.describe(result));
    return reinterpret_cast<void *>(address);
  }

  bool isCapturing(void *stream) const {
    int status = kCaptureStatusNone;
    driver.check(driver.getCaptureStatus(stream, &status), "query the stream");
    return status != kCaptureStatusNone;
  }

  /// Waiting on a stream would ruin its capture; asking first does not.
  void refuseCapture(void *stream, const char *message) const {
    if (isCapturing(stream))
      fail(FP8GEMM_ERROR_ARGUMENT, message);
  }

  std::shared_ptr<const PrimaryContext> context;
  const Driver &driver;
  Workspaces workspaces;
};

} // namespace
} // namespace cuda

std::unique_ptr<Device> openCudaDevice(int ordinal) {
  return std::make_unique<cuda::CudaDevice>(ordinal);
}

} // namespace fp8gemm::runtime
