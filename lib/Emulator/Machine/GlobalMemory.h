// Host memory, as far as a launch may touch it.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_GLOBALMEMORY_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_GLOBALMEMORY_H

#include "Fault.h"
#include "fp8gemm/Runtime/Device.h"

#include <algorithm>
#include <vector>

namespace fp8gemm::emulator {

class GlobalMemory {
public:
  explicit GlobalMemory(const runtime::LaunchConfig &config)
      : ranges(config.ranges, config.ranges + config.rangeCount) {}

  const uint8_t *read(uint64_t address, uint64_t size) const {
    return find(address, size, /*isWrite=*/false);
  }
  uint8_t *write(uint64_t address, uint64_t size) const {
    return find(address, size, /*isWrite=*/true);
  }

private:
  uint8_t *find(uint64_t address, uint64_t size, bool isWrite) const {
    bool isReadOnly = false;
    for (const runtime::MemoryRange &range : ranges) {
      uint64_t offset = address - range.address;
      if (offset > range.size || size > range.size - offset)
        continue;
      if (range.writable || !isWrite)
        return reinterpret_cast<uint8_t *>(address);
      isReadOnly = true;
    }
    fail(isReadOnly ? "write to read-only memory: "
                    : "out-of-bounds global access: ",
         size, " bytes at ", describe(address));
  }

  /// Places `address` relative to the nearest range.
  std::string describe(uint64_t address) const {
    std::string place = concat(Hex{address});
    uint64_t leastDistance = UINT64_MAX;
    for (size_t i = 0; i < ranges.size(); ++i) {
      uint64_t start = ranges[i].address, end = start + ranges[i].size;
      uint64_t distance =
          address < start ? start - address : address - std::min(address, end);
      if (distance >= leastDistance)
        continue;
      leastDistance = distance;
      place = concat("offset ", static_cast<int64_t>(address - start),
                     " of range ", i, ", which has ", ranges[i].size, " bytes");
    }
    return place;
  }

  std::vector<runtime::MemoryRange> ranges;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_GLOBALMEMORY_H
