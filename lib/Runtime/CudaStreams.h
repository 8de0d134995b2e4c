// How to queue work on a caller's stream, or apart from it.

#ifndef FP8GEMM_LIB_RUNTIME_CUDASTREAMS_H
#define FP8GEMM_LIB_RUNTIME_CUDASTREAMS_H

#include "CudaContext.h"

#include <memory>
#include <optional>

namespace fp8gemm::runtime::cuda {

/// Within this scope, work on `stream` is ordered with the caller's work on it.
///
/// The handle of a default stream, such as NULL, means that of whichever
/// context is current, so making the primary context current can change it.
class StreamScope {
public:
  StreamScope(const PrimaryContext &context, Stream stream);
  ~StreamScope();
  StreamScope(const StreamScope &) = delete;
  StreamScope &operator=(const StreamScope &) = delete;

private:
  /// Enters the primary context or leaves it. The default stream of the new
  /// context waits for that of the old.
  Result switchContext() noexcept;

  const PrimaryContext &context;
  Stream stream;
  std::optional<PrimaryContext::Scope> primary;
  bool isFromOtherContext = false;
};

/// Runs what `enqueue` queues on a new stream, which neither joins a capture
/// nor waits for the caller's work. `action` names it in errors.
template <typename Enqueue>
void runApart(const PrimaryContext &context, const char *action,
              Enqueue enqueue) {
  const Driver &driver = context.getDriver();
  PrimaryContext::Scope scope(context);
  RelaxedCaptureScope relaxed(driver);
  Stream stream = nullptr;
  driver.check(driver.createStream(&stream, kStreamNonBlocking),
               "create a stream");
  std::unique_ptr<void, Result (*)(Stream)> owner(stream, driver.destroyStream);
  driver.check(enqueue(stream), action);
  driver.check(driver.synchronizeStream(stream), action);
}

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_CUDASTREAMS_H
