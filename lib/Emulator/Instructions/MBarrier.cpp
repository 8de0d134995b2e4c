// The instructions that act on mbarriers.

#include "Instructions/Decoder.h"
#include "Machine/Block.h"

#include <utility>

namespace fp8gemm::emulator {
namespace {

/// Takes the modifiers that all of them share.
Space takeBarrierSpace(Statement &s) {
  s.ignore({"release", "acquire", "relaxed", "cta", "cluster"});
  s.takeType();
  return s.takeSpace();
}

MBarrier &touchBarrier(Warp &warp, Space space, uint64_t address) {
  auto [block, offset] = resolveShared(warp, space, address);
  MBarrier &barrier = block.getBarrier(offset, warp);
  if (&block != &warp.block)
    block.shared.touch(warp.makeAccess(Access::Ordinary));
  return barrier;
}

Action decodeInit(Statement &s) {
  Space space = takeBarrierSpace(s);
  s.markVisible();
  Address address = s.takeAddress();
  Register count = s.takeInput();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      auto [block, offset] =
          resolveShared(warp, space, address.get(warp, lane));
      block.initBarrier(offset, warp[count][lane], warp);
    });
  };
}

Action decodeInvalidate(Statement &s) {
  Space space = takeBarrierSpace(s);
  Address address = s.takeAddress();
  return [=](Warp &warp, LaneMask active) {
    // Any ordinary write ends a barrier's life.
    forEachLane(active, [&](unsigned lane) {
      store(warp, space, address.get(warp, lane), sizeof(uint64_t));
    });
  };
}

Action decodeExpectBytes(Statement &s) {
  Space space = takeBarrierSpace(s);
  s.markVisible();
  Address address = s.takeAddress();
  Register bytes = s.takeInput();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      touchBarrier(warp, space, address.get(warp, lane))
          .expectBytes(warp[bytes][lane]);
    });
  };
}

Action decodeArrive(Statement &s) {
  bool expectsBytes = s.accept("expect_tx");
  Space space = takeBarrierSpace(s);
  s.markVisible();
  Register state = s.takeOutput();
  Address address = s.takeAddress();
  Register bytes = expectsBytes ? s.takeInput() : s.getConstant(0);
  Register count = s.hasOperand() ? s.takeInput() : s.getConstant(1);
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      MBarrier &barrier = touchBarrier(warp, space, address.get(warp, lane));
      uint32_t phase = barrier.getPhase();
      barrier.expectBytes(warp[bytes][lane]);
      barrier.arrive(warp[count][lane], warp.clock);
      warp.set(state, lane, phase);
    });
    warp.tick();
  };
}

/// A poll that fails twice in a row is a wait. Stalling it saves the spinning,
/// and lets a deadlock show as warps that have all stopped.
Action decodeWait(Statement &s) {
  // The state that an arrival returns is its phase, so it serves as a parity.
  s.accept("parity");
  Space space = takeBarrierSpace(s);
  Register output = s.takeOutput();
  Address address = s.takeAddress();
  Register parity = s.takeInput();
  // A limit on the time to wait.
  if (s.hasOperand())
    s.takeInput();

  return [=](Warp &warp, LaneMask active) {
    LaneMask passed = 0;
    const MBarrier *barrier = nullptr, *acquired = nullptr;
    uint64_t barrierAddress = 0;
    forEachLane(active, [&](unsigned lane) {
      if (!barrier || address.get(warp, lane) != barrierAddress) {
        barrierAddress = address.get(warp, lane);
        barrier = &touchBarrier(warp, space, barrierAddress);
      }
      if ((barrier->getPhase() ^ warp[parity][lane]) % 2 == 0)
        return;
      passed |= getLaneBit(lane);
      if (std::exchange(acquired, barrier) != barrier)
        warp.clock.include(barrier->getCompleted());
    });

    Path &path = warp.getPath();
    if (passed == 0 && path.failedPoll == path.pc)
      return warp.stall(
          [barrier, offset = barrierAddress & lowBits(kRankShift)] {
            return concat("waits on the mbarrier at ", Hex{offset}, " for ",
                          barrier->describePhase());
          });
    path.failedPoll = passed == 0 ? std::optional(path.pc) : std::nullopt;
    forEachLane(active,
                [&](unsigned lane) { warp.set(output, lane, passed >> lane); });
  };
}

} // namespace

void addMBarrierInstructions(DecoderTable &table) {
  table.general.insert({
      {"mbarrier.init", decodeInit},
      {"mbarrier.inval", decodeInvalidate},
      {"mbarrier.expect_tx", decodeExpectBytes},
      {"mbarrier.arrive", decodeArrive},
      {"mbarrier.test_wait", decodeWait},
      {"mbarrier.try_wait", decodeWait},
  });
}

} // namespace fp8gemm::emulator
