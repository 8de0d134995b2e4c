// The small, zeroed workspaces that a GPU lends to launches.

#ifndef FP8GEMM_LIB_RUNTIME_CUDAWORKSPACES_H
#define FP8GEMM_LIB_RUNTIME_CUDAWORKSPACES_H

#include "CudaContext.h"

#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace fp8gemm::runtime::cuda {

/// Kernels leave a workspace zero, so launches share one if they cannot run at
/// the same time: if they are on one stream, and in one graph or none.
class Workspaces {
public:
  explicit Workspaces(const PrimaryContext &context) : context(context) {}
  ~Workspaces();
  Workspaces(const Workspaces &) = delete;
  Workspaces &operator=(const Workspaces &) = delete;

  void *lend(Stream stream);

private:
  struct Loans {
    Address direct = 0;
    /// For the stream's latest capture. Earlier graphs keep theirs for good.
    Address captured = 0;
    uint64_t captureId = 0;
  };

  Address takeUnused();
  void addSlab();

  const PrimaryContext &context;
  std::mutex mutex;
  /// The thread matters only to the handle that stands for each thread's own.
  std::map<std::pair<Stream, std::thread::id>, Loans> loans;
  std::vector<Address> slabs;
  size_t unusedBytes = 0;
};

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_CUDAWORKSPACES_H
