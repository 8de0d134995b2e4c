// Cuts workspaces from slabs that are cleared once.

#include "CudaWorkspaces.h"

#include "fp8gemm/Runtime/Device.h"

namespace fp8gemm::runtime::cuda {

constexpr size_t kSlabBytes = 4096 * kLentWorkspaceBytes;

Workspaces::~Workspaces() {
  PrimaryContext::Scope scope(context);
  RelaxedCaptureScope relaxed(context.getDriver());
  for (Address slab : slabs)
    context.getDriver().deallocate(slab);
}

void *Workspaces::lend(Stream stream) {
  const Driver &driver = context.getDriver();
  PrimaryContext::Scope scope(context);
  int status = kCaptureStatusNone;
  uint64_t captureId = 0;
  driver.check(driver.getCaptureInfo(stream, &status, &captureId, nullptr,
                                     nullptr, nullptr, nullptr),
               "query the stream");
  bool perThread = reinterpret_cast<uintptr_t>(stream) == kStreamPerThread;

  std::lock_guard<std::mutex> lock(mutex);
  Loans &lent = loans[{stream, perThread ? std::this_thread::get_id()
                                         : std::thread::id()}];
  if (status == kCaptureStatusNone) {
    if (!lent.direct)
      lent.direct = takeUnused();
    return reinterpret_cast<void *>(lent.direct);
  }
  if (!lent.captured || lent.captureId != captureId) {
    lent.captured = takeUnused();
    lent.captureId = captureId;
  }
  return reinterpret_cast<void *>(lent.captured);
}

Address Workspaces::takeUnused() {
  if (unusedBytes == 0)
    addSlab();
  unusedBytes -= kLentWorkspaceBytes;
  return slabs.back() + unusedBytes;
}

void Workspaces::addSlab() {
  const Driver &driver = context.getDriver();
  RelaxedCaptureScope relaxed(driver);
  Address slab = 0;
  driver.check(driver.allocate(&slab, kSlabBytes), "allocate workspaces");
  slabs.push_back(slab);

  // A stream of our own neither joins a capture nor waits for the caller's
  // work.
  Stream stream = nullptr;
  driver.check(driver.createStream(&stream, kStreamNonBlocking),
               "create a stream");
  std::unique_ptr<void, Result (*)(Stream)> owner(stream, driver.destroyStream);
  driver.check(driver.fillAsync(slab, 0, kSlabBytes, stream),
               "clear workspaces");
  driver.check(driver.synchronizeStream(stream), "clear workspaces");
  unusedBytes = kSlabBytes;
}

} // namespace fp8gemm::runtime::cuda
