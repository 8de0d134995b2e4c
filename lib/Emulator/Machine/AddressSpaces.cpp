// Turns an address in one of PTX's state spaces into checked host memory.

#include "Machine/AddressSpaces.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace fp8gemm::emulator {
namespace {

constexpr uint64_t kSharedWindow = uint64_t{1} << 62;
constexpr uint64_t kParameterWindow = uint64_t{1} << 61;

/// The largest alignment that any access needs, that of a tensor map.
constexpr unsigned kMaxAlignment = 64;

/// Replaces a generic space and address with specific ones.
void resolveGeneric(Space &space, uint64_t &address) {
  if (space != Space::Generic)
    return;
  uint64_t window = address & ~lowBits(32);
  space = window == kSharedWindow      ? Space::SharedCluster
          : window == kParameterWindow ? Space::Parameter
                                       : Space::Global;
  address -= getWindow(space);
}

} // namespace

uint64_t getWindow(Space space) {
  if (space == Space::Shared || space == Space::SharedCluster)
    return kSharedWindow;
  return space == Space::Parameter ? kParameterWindow : 0;
}

SharedPointer resolveShared(Warp &warp, Space space, uint64_t address) {
  resolveGeneric(space, address);
  uint32_t rank = static_cast<uint32_t>(address) >> kRankShift;
  if (space != Space::SharedCluster &&
      (space != Space::Shared || rank != warp.block.rank))
    fail("out-of-bounds shared access: ", Hex{address},
         " is not in this CTA's shared memory");
  return {getPeer(warp, rank),
          static_cast<uint32_t>(address & lowBits(kRankShift))};
}

Block &getPeer(Warp &warp, uint64_t rank) {
  if (rank >= warp.cluster.blocks.size())
    fail("out-of-bounds shared access: the cluster has no CTA of rank ", rank);
  return warp.cluster.blocks[rank];
}

const uint8_t *load(Warp &warp, Space space, uint64_t address, unsigned size) {
  resolveGeneric(space, address);
  checkAlignment(address, std::min(size, kMaxAlignment));
  const Launch &launch = warp.cluster.launch;
  if (space == Space::Global)
    return launch.global.read(address, size);
  if (space == Space::Parameter) {
    size_t end = launch.parameters.size();
    if (address > end || size > end - address)
      fail("out-of-bounds parameter access: ", size, " bytes at ", address);
    return &launch.parameters[address];
  }
  auto [block, offset] = resolveShared(warp, space, address);
  return block.shared.read(offset, size, warp.makeAccess(Access::Ordinary),
                           warp.clock);
}

uint8_t *store(Warp &warp, Space space, uint64_t address, unsigned size,
               Access::Kind kind) {
  resolveGeneric(space, address);
  checkAlignment(address, size);
  if (space == Space::Global)
    return warp.cluster.launch.global.write(address, size);
  if (space == Space::Parameter)
    fail("write to read-only memory: a kernel parameter");
  auto [block, offset] = resolveShared(warp, space, address);
  return block.shared.write(offset, size, warp.makeAccess(kind), warp.clock);
}

} // namespace fp8gemm::emulator
