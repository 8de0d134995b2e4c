// Keeps a caller's default stream in order, whatever context it belongs to.

#include "CudaStreams.h"

namespace fp8gemm::runtime::cuda {

StreamScope::StreamScope(const PrimaryContext &context, Stream stream)
    : context(context), stream(stream) {
  if (reinterpret_cast<uintptr_t>(stream) > kStreamPerThread ||
      !context.isSiblingCurrent()) {
    primary.emplace(context);
    return;
  }
  // A green context is the primary one with fewer SMs, and runs its kernels.
  const Driver &driver = context.getDriver();
  void *green = nullptr;
  if (driver.getGreenContext(nullptr, &green) == kSuccess && green)
    return;
  isFromOtherContext = true;
  driver.check(switchContext(), "wait for the current context's stream");
}

StreamScope::~StreamScope() {
  // Only a broken context makes this fail, and the caller's next call says so.
  if (isFromOtherContext)
    switchContext();
}

Result StreamScope::switchContext() noexcept {
  const Driver &driver = context.getDriver();
  Event event = nullptr;
  if (Result result = driver.createEvent(&event, kEventDisableTiming))
    return result;
  Result result = driver.recordEvent(event, stream);
  if (primary)
    primary.reset();
  else
    primary.emplace(context);
  if (result == kSuccess)
    result = driver.waitForEvent(stream, event, 0);
  driver.destroyEvent(event);
  return result;
}

} // namespace fp8gemm::runtime::cuda
