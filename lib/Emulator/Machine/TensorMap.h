// Tensor maps: their rules, their encoding, and the bytes that a box covers.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_TENSORMAP_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_TENSORMAP_H

#include "fp8gemm/Runtime/Device.h"

#include <array>
#include <cstdint>
#include <vector>

namespace fp8gemm::emulator {

using runtime::TensorMapSpec;
using Coordinates = std::array<int32_t, TensorMapSpec::kMaxRank>;

/// The unit that swizzles move, and that TMA aligns to.
constexpr unsigned kChunkBytes = 16;
constexpr unsigned kSwizzleLineBytes = 128;

/// Where a swizzle puts a shared-memory address. TMA and WGMMA agree because
/// both take the pattern from the address, not from the start of the tile.
inline uint32_t swizzle(uint32_t address, unsigned swizzleBytes) {
  if (swizzleBytes == 0)
    return address;
  uint32_t line = address / kSwizzleLineBytes;
  return address ^ ((line & (swizzleBytes / kChunkBytes - 1)) * kChunkBytes);
}

/// Refuses what the CUDA driver refuses.
runtime::TensorMap encodeTensorMap(const TensorMapSpec &spec);
TensorMapSpec decodeTensorMap(const runtime::TensorMap &map);

uint32_t getBoxBytes(const TensorMapSpec &spec);

/// The part of one row of a box that lies inside the tensor.
struct BoxRow {
  uint64_t globalAddress;
  /// From the start of the box, before swizzling.
  uint32_t boxOffset;
  uint32_t size;
};

std::vector<BoxRow> clipBox(const TensorMapSpec &spec,
                            const Coordinates &origin);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_TENSORMAP_H
