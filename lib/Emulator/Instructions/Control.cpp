// Branches, exits, and the register pool.

#include "Instructions/Decoder.h"
#include "Machine/Block.h"

namespace fp8gemm::emulator {
namespace {

Action decodeBranch(Statement &s) {
  s.accept("uni");
  unsigned target = s.takeLabel();
  s.setTargets({target});
  return [target](Warp &warp, LaneMask active) { warp.branch(active, target); };
}

Action decodeIndexedBranch(Statement &s) {
  s.accept("uni");
  Register index = s.takeInput();
  std::vector<unsigned> targets = s.takeBranchTable();
  s.setTargets(targets);
  return [=](Warp &warp, LaneMask active) {
    std::map<unsigned, LaneMask> lanesByTarget;
    forEachLane(active, [&](unsigned lane) {
      if (warp[index][lane] >= targets.size())
        fail("out-of-bounds branch: the table has no entry ",
             warp[index][lane]);
      lanesByTarget[targets[warp[index][lane]]] |= getLaneBit(lane);
    });
    for (auto [target, lanes] : lanesByTarget)
      warp.branch(lanes, target);
  };
}

Action decodeExit(Statement &s) {
  s.accept("uni");
  s.setTargets({});
  s.markVisible();
  return [](Warp &warp, LaneMask active) { warp.exit(active); };
}

Action decodeTrap(Statement &s) {
  s.setTargets({});
  return [](Warp &, LaneMask active) { fail("trap: in lanes ", Hex{active}); };
}

Action decodeSleep(Statement &s) {
  s.takeType();
  s.takeInput();
  return doNothing;
}

/// Launches never overlap here.
Action decodeDependencyControl(Statement &s) {
  s.takeOneOf({"wait", "launch_dependents"});
  return doNothing;
}

Action decodeSetRegisterCount(Statement &s) {
  s.takeOneOf({"inc", "dec"});
  s.requireWholeWarp();
  s.takeType();
  uint64_t count = s.takeNumber();
  s.require(count >= 24 && count <= 256 && count % 8 == 0);
  return [count](Warp &warp, LaneMask) {
    unsigned available =
        warp.block.freeRegisters + warp.registerCount * kWarpSize;
    if (available < count * kWarpSize)
      return warp.stall([=] {
        return concat("waits for ", count,
                      " registers a thread, but the "
                      "CTA's register pool leaves it only ",
                      available / kWarpSize);
      });
    warp.block.freeRegisters = available - count * kWarpSize;
    warp.registerCount = count;
  };
}

} // namespace

void addControlInstructions(DecoderTable &table) {
  table.general.insert({
      {"bra", decodeBranch},
      {"brx.idx", decodeIndexedBranch},
      {"ret", decodeExit},
      {"exit", decodeExit},
      {"trap", decodeTrap},
      {"nanosleep", decodeSleep},
      {"griddepcontrol", decodeDependencyControl},
      {"setmaxnreg", decodeSetRegisterCount},
  });
}

} // namespace fp8gemm::emulator
