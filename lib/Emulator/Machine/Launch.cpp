// One launch of a kernel: what all of its CTAs have in common.

#include "Machine/Launch.h"

#include "Machine/Cluster.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>

namespace fp8gemm::emulator {
namespace {

// The limits of sm_90a. They repeat the compiler's so as to check them.
constexpr unsigned kMaxThreadsPerBlock = 1024;
constexpr unsigned kMaxClusterSize = 8;
constexpr unsigned kMaxSharedBytes = 227 * 1024;
constexpr unsigned kRegistersPerSm = 65536;
constexpr unsigned kMaxRegistersPerThread = 256;
constexpr unsigned kRegisterGranule = 8;

/// The emulator's own. A larger grid would look like a hang.
constexpr unsigned kMaxGridSize = 1 << 20;

/// Keeps the caller's rounding and flush-to-zero modes out of the results.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

template <typename... Parts>
void require(bool holds, const Parts &...rule) {
  if (!holds)
    fail("invalid launch: ", rule...);
}

void verify(const Launch &launch) {
  const LaunchBounds &bounds = launch.program.bounds;
  unsigned maxThreads = kMaxThreadsPerBlock;
  if (bounds.maxThreads != 0)
    maxThreads = std::min(maxThreads, bounds.maxThreads);
  require(launch.blockSize >= 1 && launch.blockSize <= maxThreads,
          "a block of ", launch.blockSize, " threads is not from 1 to ",
          maxThreads);
  require(bounds.requiredThreads == 0 ||
              launch.blockSize == bounds.requiredThreads,
          "the kernel requires ", bounds.requiredThreads, " threads");
  require(bounds.clusterSize >= 1 && bounds.clusterSize <= kMaxClusterSize,
          "a cluster of ", bounds.clusterSize, " is not from 1 to ",
          kMaxClusterSize);
  require(launch.gridSize != 0 && launch.gridSize % bounds.clusterSize == 0,
          "a grid of ", launch.gridSize, " is not a positive multiple of ",
          bounds.clusterSize);
  require(launch.gridSize <= kMaxGridSize, "a grid of ", launch.gridSize,
          " is too large to emulate; the most is ", kMaxGridSize);
  require(launch.sharedEnd - kSharedStart <= kMaxSharedBytes,
          launch.sharedEnd - kSharedStart, " bytes of shared memory exceed ",
          kMaxSharedBytes);
}

/// A kernel that uses `setmaxnreg` starts with all that its bounds allow.
unsigned getInitialRegisters(const LaunchBounds &bounds, unsigned blockSize) {
  if (bounds.maxRegisters != 0)
    return bounds.maxRegisters;
  unsigned threads = std::max(bounds.maxThreads, blockSize) *
                     std::max(bounds.minBlocksPerSm, 1U);
  unsigned count = std::min(kRegistersPerSm / threads, kMaxRegistersPerThread);
  return count - count % kRegisterGranule;
}

} // namespace

Launch::Launch(const Program &program, unsigned dynamicSharedBytes,
               const runtime::LaunchConfig &config, Warnings &warnings)
    : program(program), warnings(warnings), gridSize(config.gridSize),
      blockSize(config.blockSize),
      sharedEnd(uint64_t{program.dynamicSharedStart} + dynamicSharedBytes),
      global(config), parameters(program.parameterBytes) {
  verify(*this);
  require(config.parameterCount == program.parameters.size(),
          "the kernel takes ", program.parameters.size(), " parameters, not ",
          config.parameterCount);
  registersPerThread = getInitialRegisters(program.bounds, blockSize);
  for (size_t i = 0; i < config.parameterCount; ++i)
    std::memcpy(&parameters[program.parameters[i].offset], config.parameters[i],
                program.parameters[i].size);
}

void Launch::run(uint64_t seed) const {
  DefaultFloatEnvironment environment;
  Random random(seed);
  std::vector<unsigned> order(gridSize / program.bounds.clusterSize);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  for (unsigned index : order)
    Cluster(*this, index, random).run();
}

} // namespace fp8gemm::emulator
