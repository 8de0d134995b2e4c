// Turns an address in one of PTX's state spaces into checked host memory.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_ADDRESSSPACES_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_ADDRESSSPACES_H

#include "Machine/Block.h"
#include "Machine/Warp.h"

#include <cstdint>

namespace fp8gemm::emulator {

enum class Space { Generic, Global, Shared, SharedCluster, Parameter };

/// What `cvta` adds to make a generic address. Global addresses are the host's,
/// so the other windows lie where no host has memory.
uint64_t getWindow(Space space);

struct SharedPointer {
  Block &block;
  uint32_t offset;
};

/// `space` is generic or one of the shared ones.
SharedPointer resolveShared(Warp &warp, Space space, uint64_t address);
Block &getPeer(Warp &warp, uint64_t rank);

// Synchronous accesses by the warp's current instruction.
const uint8_t *load(Warp &warp, Space space, uint64_t address, unsigned size);
uint8_t *store(Warp &warp, Space space, uint64_t address, unsigned size,
               Access::Kind kind = Access::Ordinary);

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_ADDRESSSPACES_H
