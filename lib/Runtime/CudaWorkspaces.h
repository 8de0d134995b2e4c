// The small, zeroed workspaces that a GPU lends to launches.

#ifndef FP8GEMM_LIB_RUNTIME_CUDAWORKSPACES_H
#define FP8GEMM_LIB_RUNTIME_CUDAWORKSPACES_H

#include "CudaContext.h"
#include "fp8gemm/Runtime/Device.h"

#include <map>
#include <mutex>
#include <vector>

namespace fp8gemm::runtime::cuda {

/// Kernels leave a workspace zero, so the launches of one stream take turns
/// with one. A captured launch has its own, until its graph is destroyed.
class Workspaces {
public:
  /// Nothing says when a stream is gone, so only this many keep a workspace.
  static constexpr size_t kMaxStreams = 4096;

  explicit Workspaces(const PrimaryContext &context) : context(context) {}
  ~Workspaces();
  Workspaces(const Workspaces &) = delete;
  Workspaces &operator=(const Workspaces &) = delete;

  LentWorkspace lend(Stream stream);

private:
  /// What graphs give back to. They may outlive the device.
  struct Pool {
    std::mutex mutex;
    std::vector<Address> unused;
    /// By the id of the capture.
    std::map<uint64_t, std::vector<Address>> ofGraph;
  };

  Address lendToGraph(Graph graph, uint64_t captureId);
  /// Returns 0 if too many streams have one.
  Address lendToStream(Stream stream);
  LentWorkspace lendToOneLaunch(Stream stream) const;
  Address takeUnused();
  Address addSlab();

  const PrimaryContext &context;
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();
  /// Guards the members below. The driver's callbacks take only the pool's, so
  /// this one can be held while calling the driver.
  std::mutex mutex;
  /// By the stream's id. A new stream may get the handle of one that has been
  /// destroyed but is still at work.
  std::map<unsigned long long, Address> ofStream;
  std::vector<Address> slabs;
};

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_CUDAWORKSPACES_H
