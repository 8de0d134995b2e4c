// The instructions that drive TMA, with or without a tensor map.

#include "Instructions/Decoder.h"
#include "Instructions/Reduction.h"
#include "Machine/BulkTransfer.h"

#include <cstring>

namespace fp8gemm::emulator {
namespace {

constexpr unsigned kBoxAlignment = 128;

/// The side of a copy that is in global memory.
struct GlobalOperand {
  Address address;
  /// Only where there is no tensor map.
  std::optional<Register> size;

  TensorMapSpec readMap(Warp &warp, unsigned lane) const {
    if (warp.block.editedMaps.count(address.get(warp, lane)) != 0)
      fail("missing fence: after a tensor map is edited, "
           "fence.proxy.tensormap must release it and then acquire it");
    runtime::TensorMap map;
    std::memcpy(
        map.bytes.data(),
        load(warp, Space::Generic, address.get(warp, lane), sizeof(map)),
        sizeof(map));
    return decodeTensorMap(map);
  }

  BulkShape getShape(Warp &warp, unsigned lane, SharedPointer shared) const {
    checkAlignment(shared.offset, size ? kChunkBytes : kBoxAlignment);
    return size ? getPlainShape(warp, lane) : getBoxShape(warp, lane);
  }

private:
  BulkShape getPlainShape(Warp &warp, unsigned lane) const {
    uint32_t bytes = warp[*size][lane];
    if (bytes == 0 || bytes % kChunkBytes != 0)
      fail("invalid copy: ", bytes, " bytes are not a positive multiple of 16");
    checkAlignment(address.get(warp, lane), kChunkBytes);
    return {bytes, 0, {{address.get(warp, lane), 0, bytes}}};
  }

  BulkShape getBoxShape(Warp &warp, unsigned lane) const {
    TensorMapSpec spec = readMap(warp, lane);
    if (spec.rank != address.coordinates.size())
      fail("invalid copy: ", address.coordinates.size(),
           " coordinates for a tensor map of rank ", spec.rank);
    if (getBoxBytes(spec) > lowBits(kRankShift))
      fail("invalid copy: the box is larger than any shared memory");
    Coordinates origin{};
    for (unsigned dim = 0; dim < spec.rank; ++dim)
      origin[dim] = static_cast<int32_t>(warp[address.coordinates[dim]][lane]);
    return {getBoxBytes(spec), spec.swizzleBytes, clipBox(spec, origin)};
  }
};

/// Takes whatever says how much to copy: `.tensor` and a rank, or a size.
GlobalOperand takeExtent(Statement &s, Address address) {
  if (!s.accept("tensor"))
    return {std::move(address), s.takeInput()};
  s.accept("tile");
  s.require(s.takeOneOf({"1d", "2d", "3d", "4d", "5d"}) + 1 ==
            address.coordinates.size());
  return {std::move(address), std::nullopt};
}

Action takeLoad(Statement &s, Space space) {
  s.require(s.accept("mbarrier::complete_tx::bytes"));
  Address to = s.takeAddress();
  GlobalOperand from = takeExtent(s, s.takeAddress());
  Address barrierAddress = s.takeAddress();
  std::optional<Register> ranks;
  if (s.accept("multicast::cluster"))
    ranks = s.takeInput();
  s.ignoreCacheHint();

  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      SharedPointer target = resolveShared(warp, space, to.get(warp, lane));
      SharedPointer barrier =
          resolveShared(warp, space, barrierAddress.get(warp, lane));
      if (&barrier.block != &target.block)
        fail("invalid copy: its mbarrier is not in the CTA that it writes");
      BulkShape shape = from.getShape(warp, lane, target);
      // A multicast uses the same offsets in each CTA.
      uint16_t mask = ranks ? warp[*ranks][lane] : 1U << target.block.rank;
      forEachLane(mask, [&](unsigned rank) {
        startBulkLoad(warp, shape, {getPeer(warp, rank), target.offset},
                      barrier.offset);
      });
    });
  };
}

BulkWriter makeAdder(const TensorMapSpec &spec) {
  using ElementType = TensorMapSpec::ElementType;
  if (spec.elementType == ElementType::U8)
    fail("invalid copy: TMA cannot add bytes");
  Type type = spec.elementType == ElementType::F32    ? Type{Type::F32, 32}
              : spec.elementType == ElementType::BF16 ? Type{Type::BF16, 16}
                                                      : Type{Type::F16, 16};
  return [type](uint8_t *to, const uint8_t *from, uint32_t size) {
    for (uint32_t at = 0; at < size; at += type.getBytes()) {
      uint64_t operand = 0;
      std::memcpy(&operand, from + at, type.getBytes());
      Reduction{Reduction::Add, type}.applyTo(to + at, operand);
    }
  };
}

void copyBytes(uint8_t *to, const uint8_t *from, uint32_t size) {
  std::memcpy(to, from, size);
}

Action takeStore(Statement &s, bool adds) {
  s.require(s.accept("bulk_group"));
  Address toAddress = s.takeAddress(), from = s.takeAddress();
  GlobalOperand to = takeExtent(s, toAddress);
  s.require(!adds || !to.size);
  s.ignoreCacheHint();

  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      for (Register coordinate : to.address.coordinates)
        if (static_cast<int32_t>(warp[coordinate][lane]) < 0)
          fail("invalid copy: a store cannot start at a negative coordinate");
      SharedPointer source =
          resolveShared(warp, Space::Shared, from.get(warp, lane));
      startBulkStore(warp, lane, to.getShape(warp, lane, source), source,
                     adds ? makeAdder(to.readMap(warp, lane)) : copyBytes);
    });
  };
}

Action decodeBulkCopy(Statement &s) {
  s.markVisible();
  Space to = s.takeSpace(), from = s.takeSpace();
  if (to == Space::Global && from == Space::Shared)
    return takeStore(s, /*adds=*/false);
  s.require((to == Space::Shared || to == Space::SharedCluster) &&
            from == Space::Global);
  return takeLoad(s, to);
}

Action decodeBulkReduce(Statement &s) {
  s.markVisible();
  s.require(s.takeSpace() == Space::Global && s.takeSpace() == Space::Shared &&
            s.accept("add"));
  return takeStore(s, /*adds=*/true);
}

Action decodeBulkPrefetch(Statement &s) {
  s.require(s.accept("L2") && s.takeSpace() == Space::Global);
  takeExtent(s, s.takeAddress());
  s.ignoreCacheHint();
  return doNothing;
}

Action decodeCommit(Statement &s) {
  return [](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      warp.streams[lane].bulkReads.commit();
      warp.streams[lane].bulkWrites.commit();
    });
  };
}

Action decodeWait(Statement &s) {
  bool isOnlyForReads = s.accept("read");
  uint64_t pending = s.takeNumber();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      const ThreadStreams &streams = warp.streams[lane];
      warp.await(streams.bulkReads, streams.bulkReads.getAwaited(pending));
      if (!isOnlyForReads)
        warp.await(streams.bulkWrites, streams.bulkWrites.getAwaited(pending));
    });
  };
}

} // namespace

void addBulkCopyInstructions(DecoderTable &table) {
  table.general.insert({
      {"cp.async.bulk", decodeBulkCopy},
      {"cp.reduce.async.bulk", decodeBulkReduce},
      {"cp.async.bulk.prefetch", decodeBulkPrefetch},
      {"cp.async.bulk.commit_group", decodeCommit},
      {"cp.async.bulk.wait_group", decodeWait},
  });
}

} // namespace fp8gemm::emulator
