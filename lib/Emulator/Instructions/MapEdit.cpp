// The instructions by which a kernel edits a tensor map, and shows it to TMA.

#include "Instructions/Decoder.h"
#include "Machine/AddressSpaces.h"
#include "Machine/TensorMap.h"

#include <cstring>

namespace fp8gemm::emulator {
namespace {

Action decodeReplace(Statement &s) {
  enum Field : uint8_t { Start, Size, Stride };
  auto field = static_cast<Field>(
      s.takeOneOf({"global_address", "global_dim", "global_stride"}));
  s.require(s.takeSpace() == Space::Global && s.accept("b1024"));
  s.require(s.takeType().bits == (field == Size ? 32 : 64));
  Address address = s.takeAddress();
  uint64_t dimension = field == Start ? 0 : s.takeNumber();
  s.require(dimension + (field == Stride) < TensorMapSpec::kMaxRank);
  Register value = s.takeInput();

  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      runtime::TensorMap map;
      uint64_t at = address.get(warp, lane);
      uint8_t *bytes = store(warp, Space::Global, at, sizeof(map));
      std::memcpy(map.bytes.data(), bytes, sizeof(map));
      TensorMapSpec spec = decodeTensorMap(map);
      (field == Start  ? spec.address
       : field == Size ? spec.sizes[dimension]
                       : spec.outerStrides[dimension]) = warp[value][lane];
      std::memcpy(bytes, encodeTensorMap(spec).bytes.data(), sizeof(map));
      warp.block.editedMaps[at] = /*isReleased=*/false;
    });
  };
}

Action decodeMapFence(Statement &s) {
  bool releases = s.takeOneOf({"acquire", "release"}) == 1;
  s.takeOneOf({"cta", "cluster", "gpu", "sys"});
  if (releases)
    return [](Warp &warp, LaneMask) {
      for (auto &[address, isReleased] : warp.block.editedMaps)
        isReleased = true;
    };
  Address address = s.takeAddress();
  s.require(s.takeNumber() == sizeof(runtime::TensorMap));
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      auto &maps = warp.block.editedMaps;
      if (auto map = maps.find(address.get(warp, lane));
          map != maps.end() && map->second)
        maps.erase(map);
    });
  };
}

} // namespace

void addMapEditInstructions(DecoderTable &table) {
  table.general.insert({
      {"tensormap.replace.tile", decodeReplace},
      {"fence.proxy.tensormap::generic", decodeMapFence},
  });
}

} // namespace fp8gemm::emulator
