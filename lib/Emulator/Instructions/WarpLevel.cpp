// Instructions by which the lanes of a warp talk to each other.

#include "Instructions/Decoder.h"
#include "Instructions/Reduction.h"

namespace fp8gemm::emulator {
namespace {

/// The active lanes that `lane` names in its member mask.
LaneMask getPeers(Warp &warp, Register members, LaneMask active,
                  unsigned lane) {
  if (!(warp[members][lane] & getLaneBit(lane)))
    fail("divergent collective: lane ", lane, " is not in its own mask");
  return warp[members][lane] & active;
}

enum class ShuffleMode { Up, Down, Butterfly, Index };

/// The lane to read from, unless that is out of range. `control` packs the
/// bits of a lane's number that select its segment, and a bound within it.
std::optional<unsigned> getShuffleSource(ShuffleMode mode, int lane, int b,
                                         unsigned control) {
  int segmentMask = control >> 8 & 31;
  int first = lane & segmentMask;
  int bound = first | (control & 31 & ~segmentMask);
  b &= 31;
  int source = mode == ShuffleMode::Up          ? lane - b
               : mode == ShuffleMode::Down      ? lane + b
               : mode == ShuffleMode::Butterfly ? lane ^ b
                                                : first | (b & ~segmentMask);
  if (mode == ShuffleMode::Up ? source < bound : source > bound)
    return std::nullopt;
  return source;
}

Action decodeShuffle(Statement &s) {
  auto mode =
      static_cast<ShuffleMode>(s.takeOneOf({"up", "down", "bfly", "idx"}));
  s.takeType();
  std::vector<Register> outputs = s.takeOutputs();
  Register a = s.takeInput(), b = s.takeInput(), control = s.takeInput();
  s.takeMembers();
  return [=](Warp &warp, LaneMask active) {
    Lanes values = warp[a];
    forEachLane(active, [&](unsigned lane) {
      std::optional<unsigned> source =
          getShuffleSource(mode, lane, warp[b][lane], warp[control][lane]);
      warp.set(outputs[0], lane, values[source.value_or(lane)]);
      if (outputs.size() > 1)
        warp.set(outputs[1], lane, source.has_value());
    });
  };
}

Action decodeVote(Statement &s) {
  enum Mode { All, Any, Uniform, Ballot };
  unsigned mode = s.takeOneOf({"all", "any", "uni", "ballot"});
  s.takeType();
  Register output = s.takeOutput();
  Condition condition = s.takeCondition();
  Register members = s.takeMembers();
  return [=](Warp &warp, LaneMask active) {
    LaneMask votes = warp.evaluate(condition);
    forEachLane(active, [&](unsigned lane) {
      LaneMask peers = getPeers(warp, members, active, lane);
      LaneMask ayes = votes & peers;
      warp.set(output, lane,
               mode == Ballot ? ayes
               : mode == Any ? ayes != 0
                             : ayes == peers || (mode == Uniform && ayes == 0));
    });
  };
}

/// Gives each lane the mask of those whose value equals its own.
Action decodeMatchAny(Statement &s) {
  s.takeType();
  Register output = s.takeOutput(), input = s.takeInput();
  Register members = s.takeMembers();
  return [=](Warp &warp, LaneMask active) {
    Lanes values = warp[input];
    forEachLane(active, [&](unsigned lane) {
      LaneMask equals = 0;
      forEachLane(getPeers(warp, members, active, lane), [&](unsigned peer) {
        if (values[peer] == values[lane])
          equals |= getLaneBit(peer);
      });
      warp.set(output, lane, equals);
    });
  };
}

Action decodeWarpReduce(Statement &s) {
  Reduction reduction = takeReduction(s);
  Register output = s.takeOutput(), input = s.takeInput();
  Register members = s.takeMembers();
  return [=](Warp &warp, LaneMask active) {
    Lanes values = warp[input];
    forEachLane(active, [&](unsigned lane) {
      uint64_t result = values[lane];
      forEachLane(
          getPeers(warp, members, active, lane) & ~getLaneBit(lane),
          [&](unsigned peer) { result = reduction(result, values[peer]); });
      warp.set(output, lane, result);
    });
  };
}

Action decodeElect(Statement &s) {
  std::vector<Register> outputs = s.takeOutputs();
  s.require(outputs.size() == 2);
  Register members = s.takeMembers();
  return [=](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) {
      unsigned leader = getFirstLane(getPeers(warp, members, active, lane));
      warp.set(outputs[0], lane, leader);
      warp.set(outputs[1], lane, lane == leader);
    });
  };
}

Action decodeActiveMask(Statement &s) {
  s.takeType();
  Register output = s.takeOutput();
  return [output](Warp &warp, LaneMask active) {
    forEachLane(active, [&](unsigned lane) { warp.set(output, lane, active); });
  };
}

/// Gathering the members is all that there is to do.
Action decodeWarpBarrier(Statement &s) {
  s.takeMembers();
  return doNothing;
}

} // namespace

void addWarpInstructions(DecoderTable &table) {
  table.general.insert({
      {"shfl.sync", decodeShuffle},
      {"vote.sync", decodeVote},
      {"match.any.sync", decodeMatchAny},
      {"redux.sync", decodeWarpReduce},
      {"elect.sync", decodeElect},
      {"activemask", decodeActiveMask},
      {"bar.warp.sync", decodeWarpBarrier},
  });
}

} // namespace fp8gemm::emulator
