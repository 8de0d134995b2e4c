// Spreads independent pieces of work over the machine's cores.

#ifndef FP8GEMM_TOOLS_FP8_RUN_DATA_PARALLEL_H
#define FP8GEMM_TOOLS_FP8_RUN_DATA_PARALLEL_H

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <thread>
#include <vector>

namespace fp8gemm::tools {

/// Calls `body` with each number from 0 to `count` - 1, in no set order.
template <typename Body>
void parallelFor(int64_t count, const Body &body) {
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t item = next++; item < count; item = next++)
      body(item);
  };
  int64_t threads =
      std::min<int64_t>(count, std::thread::hardware_concurrency());
  std::vector<std::future<void>> others;
  for (int64_t thread = 1; thread < threads; ++thread)
    others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void> &other : others)
    other.get();
}

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_DATA_PARALLEL_H
