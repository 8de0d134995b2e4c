// The small asynchronous copies that each thread makes for itself.

#include "Instructions/Decoder.h"
#include "Machine/Cluster.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace fp8gemm::emulator {
namespace {

Action decodeCopy(Statement &s) {
  s.takeOneOf({"ca", "cg"});
  s.ignore({"L2::64B", "L2::128B", "L2::256B"});
  s.require(s.takeSpace() == Space::Shared && s.takeSpace() == Space::Global);
  s.markVisible();
  Address to = s.takeAddress(), from = s.takeAddress();
  uint64_t size = s.takeNumber();
  s.require(size == 4 || size == 8 || size == 16);
  // Either the number of bytes to read, or a predicate that says to read none.
  // The rest become zero.
  unsigned hints = s.accept("L2::cache_hint");
  Register limit =
      s.countOperands() > hints ? s.takeInput() : s.getConstant(size);
  if (hints != 0)
    s.takeInput();

  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      uint64_t readSize = warp[limit][lane];
      if (limit.bits == 1)
        readSize = readSize ? 0 : size;
      if (readSize > size)
        fail("invalid copy: it reads ", readSize, " bytes to write ", size);
      const uint8_t *source = nullptr;
      if (readSize != 0) {
        checkAlignment(from.get(warp, lane), size);
        source =
            warp.cluster.launch.global.read(from.get(warp, lane), readSize);
      }

      auto [block, offset] =
          resolveShared(warp, Space::Shared, to.get(warp, lane));
      checkAlignment(offset, size);
      AsyncStream &stream = warp.streams[lane].copies;
      Access access{Access::Ordinary, warp.getSite(), warp.start(stream)};
      uint8_t *target = block.shared.write(offset, size, access, warp.clock);
      auto complete = [=, &stream] {
        std::fill(std::copy_n(source, readSize, target), target + size, 0);
        stream.finish(access.epoch);
      };
      warp.cluster.defer(access.site, complete, &stream);
    });
  };
}

/// Arrives on an mbarrier once the thread's earlier copies are done.
Action decodeArriveAfterCopies(Statement &s) {
  bool isExpected = s.accept("noinc");
  Space space = s.takeSpace();
  s.takeType();
  s.markVisible();
  Address address = s.takeAddress();
  return [=](Warp &warp, LaneMask active) {
    auto past = std::make_shared<VectorClock>(warp.clock);
    forEachLane(active, [&](unsigned lane) {
      auto [block, offset] =
          resolveShared(warp, space, address.get(warp, lane));
      MBarrier &barrier = block.getBarrier(offset, warp);
      if (!isExpected)
        barrier.expectArrival();
      const AsyncStream &stream = warp.streams[lane].copies;
      auto arrive = [past, &barrier, copies = stream.getLatest()] {
        barrier.publish(copies);
        barrier.arrive(1, *past);
      };
      warp.cluster.defer(warp.getSite(), arrive, &stream);
    });
    warp.tick();
  };
}

/// Stores registers to some CTA, and counts their bytes on an mbarrier there.
Action decodeStoreAsync(Statement &s) {
  s.ignore({"weak", "v2", "v4"});
  s.require(s.accept("mbarrier::complete_tx::bytes"));
  s.markVisible();
  Space space = s.takeSpace();
  unsigned size = s.takeType().getBytes();
  Address address = s.takeAddress();
  std::vector<Register> inputs = s.takeInputs();
  Address barrierAddress = s.takeAddress();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      std::vector<uint8_t> bytes(size * inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i)
        std::memcpy(&bytes[i * size], &warp[inputs[i]][lane], size);
      SharedPointer to = resolveShared(warp, space, address.get(warp, lane));
      SharedPointer signal =
          resolveShared(warp, space, barrierAddress.get(warp, lane));
      checkAlignment(to.offset, bytes.size());
      if (&to.block != &signal.block)
        fail("invalid copy: the data and the mbarrier are in different CTAs");

      MBarrier &barrier = to.block.getBarrier(signal.offset, warp);
      SharedMemory &shared = to.block.shared;
      uint8_t *target =
          shared.write(to.offset, bytes.size(),
                       {Access::Ordinary, warp.getSite(), Epoch()}, warp.clock);
      SharedMemory::AccessId write = shared.getWriter(to.offset);
      warp.cluster.defer(warp.getSite(), [=, &barrier, &shared] {
        std::copy(bytes.begin(), bytes.end(), target);
        shared.setEpoch(
            write, barrier.completeBytes(static_cast<int64_t>(bytes.size())));
      });
    });
  };
}

Action decodeCommit(Statement &s) {
  return [](Warp &warp, LaneMask active) {
    forEachLane(active,
                [&](unsigned lane) { warp.streams[lane].copies.commit(); });
  };
}

Action decodeWait(Statement &s) {
  uint64_t pending = s.takeNumber();
  return [pending](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      const AsyncStream &stream = warp.streams[lane].copies;
      warp.await(stream, stream.getAwaited(pending));
    });
  };
}

Action decodeWaitAll(Statement &s) {
  return [](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      const AsyncStream &stream = warp.streams[lane].copies;
      warp.await(stream, stream.getLatest());
    });
  };
}

} // namespace

void addCopyInstructions(DecoderTable &table) {
  table.general.insert({
      {"cp.async", decodeCopy},
      {"cp.async.mbarrier.arrive", decodeArriveAfterCopies},
      {"cp.async.commit_group", decodeCommit},
      {"cp.async.wait_group", decodeWait},
      {"cp.async.wait_all", decodeWaitAll},
      {"st.async", decodeStoreAsync},
  });
}

} // namespace fp8gemm::emulator
