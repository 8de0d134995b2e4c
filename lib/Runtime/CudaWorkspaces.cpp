// Cuts workspaces from slabs that are cleared once, and decides who gets each.

#include "CudaWorkspaces.h"

#include "CudaStreams.h"

namespace fp8gemm::runtime::cuda {

constexpr size_t kSlabBytes = 4096 * kLentWorkspaceBytes;

Workspaces::~Workspaces() {
  PrimaryContext::Scope scope(context);
  RelaxedCaptureScope relaxed(context.getDriver());
  for (Address slab : slabs)
    context.getDriver().deallocate(slab);
}

LentWorkspace Workspaces::lend(Stream stream) {
  const Driver &driver = context.getDriver();
  StreamScope scope(context, stream);
  RelaxedCaptureScope relaxed(driver);
  int status = kCaptureStatusNone;
  uint64_t captureId = 0;
  Graph graph = nullptr;
  driver.check(driver.getCaptureInfo(stream, &status, &captureId, &graph,
                                     nullptr, nullptr, nullptr),
               "query the stream");

  std::lock_guard<std::mutex> lock(mutex);
  // Asking for the id of a stream that is being captured would end the capture.
  Address address = status == kCaptureStatusNone
                        ? lendToStream(stream)
                        : lendToGraph(graph, captureId);
  if (!address)
    return lendToOneLaunch(stream);
  return {reinterpret_cast<void *>(address), [](void *) {}};
}

Address Workspaces::lendToGraph(Graph graph, uint64_t captureId) {
  Address address = takeUnused();
  {
    std::lock_guard<std::mutex> lock(pool->mutex);
    std::vector<Address> &lent = pool->ofGraph[captureId];
    lent.push_back(address);
    if (lent.size() > 1)
      return address;
  }

  // The driver calls this once the graph and its instances are gone and done.
  struct Loan {
    std::shared_ptr<Pool> pool;
    uint64_t captureId;
  };
  auto giveBack = [](void *data) {
    std::unique_ptr<Loan> loan(static_cast<Loan *>(data));
    Pool &pool = *loan->pool;
    std::lock_guard<std::mutex> lock(pool.mutex);
    std::vector<Address> &lent = pool.ofGraph[loan->captureId];
    pool.unused.insert(pool.unused.end(), lent.begin(), lent.end());
    pool.ofGraph.erase(loan->captureId);
  };
  const Driver &driver = context.getDriver();
  UserObject object = nullptr;
  driver.check(driver.createUserObject(&object, new Loan{pool, captureId},
                                       giveBack, 1,
                                       kUserObjectNoDestructorSync),
               "track a graph's workspaces");
  // A graph that cannot own the object keeps its workspaces for good.
  driver.retainUserObject(graph, object, 1, kGraphUserObjectMove);
  return address;
}

Address Workspaces::lendToStream(Stream stream) {
  const Driver &driver = context.getDriver();
  unsigned long long id = 0;
  driver.check(driver.getStreamId(stream, &id), "identify the stream");
  if (auto known = ofStream.find(id); known != ofStream.end())
    return known->second;
  if (ofStream.size() == kMaxStreams)
    return 0;
  return ofStream.emplace(id, takeUnused()).first->second;
}

LentWorkspace Workspaces::lendToOneLaunch(Stream stream) const {
  const Driver &driver = context.getDriver();
  Address address = 0;
  driver.check(driver.allocateAsync(&address, kLentWorkspaceBytes, stream),
               "allocate a workspace");
  LentWorkspace lent(
      reinterpret_cast<void *>(address), [this, stream](void *memory) noexcept {
        const Driver &driver = context.getDriver();
        try {
          StreamScope scope(context, stream);
          RelaxedCaptureScope relaxed(driver);
          driver.deallocateAsync(reinterpret_cast<Address>(memory), stream);
        } catch (const Error &) { // NOLINT(bugprone-empty-catch)
          // The context is broken, which the caller's next call reports.
        }
      });
  driver.check(driver.fillAsync(address, 0, kLentWorkspaceBytes, stream),
               "clear a workspace");
  return lent;
}

Address Workspaces::takeUnused() {
  std::unique_lock<std::mutex> lock(pool->mutex);
  if (pool->unused.empty()) {
    lock.unlock();
    Address slab = addSlab();
    lock.lock();
    for (size_t at = 0; at < kSlabBytes; at += kLentWorkspaceBytes)
      pool->unused.push_back(slab + at);
  }
  Address address = pool->unused.back();
  pool->unused.pop_back();
  return address;
}

Address Workspaces::addSlab() {
  const Driver &driver = context.getDriver();
  PrimaryContext::Scope scope(context);
  Address slab = 0;
  driver.check(driver.allocate(&slab, kSlabBytes), "allocate workspaces");
  slabs.push_back(slab);
  runApart(context, "clear workspaces", [&](Stream stream) {
    return driver.fillAsync(slab, 0, kSlabBytes, stream);
  });
  return slab;
}

} // namespace fp8gemm::runtime::cuda
