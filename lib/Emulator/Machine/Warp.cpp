// A warp: its registers, and the loop that executes its instructions.

#include "Machine/Warp.h"

#include "Machine/Block.h"
#include "Machine/Cluster.h"

namespace fp8gemm::emulator {

/// What a register holds until it is written: a NaN, and no valid address.
constexpr uint64_t kPoison = 0x7fdead007fdeadff;

Warp::Warp(Block &block, unsigned index, LaneMask lanes)
    : block(block), cluster(block.cluster), index(index),
      registerCount(cluster.launch.registersPerThread),
      program(cluster.launch.program), paths(lanes), now{cluster.addAgent()} {
  Lanes poison;
  poison.fill(kPoison);
  registers.assign(program.slotCount, poison);
  pendingResults.resize(program.slotCount);
  for (const Preset &preset : program.presets)
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      set(preset.target, lane, preset.getValue(*this, lane));
  clock.include(now);
}

bool Warp::run(unsigned budget) {
  bool hasProgressed = false;
  paths.clearStalls();
  while (budget != 0 && (current = paths.select())) {
    runAt(getSite(), [&] {
      if (step()) {
        hasProgressed = true;
        --budget;
      }
    });
  }
  return hasProgressed;
}

bool Warp::step() {
  const Instruction &instruction = program.instructions[current->pc];
  LaneMask active = current->lanes;
  if (instruction.guard)
    active &= evaluate(*instruction.guard);
  if (active != 0) {
    if (instruction.members && !gather(*instruction.members, active))
      return false;
    checkNoneInFlight(instruction.operands);
    instruction.action(*this, active);
    if (current->stall)
      return false;
  }
  bool isVisible = instruction.isVisible && active != 0;
  if (isVisible)
    current->failedPoll.reset();
  cluster.countInstruction(isVisible);
  ++current->pc;
  return true;
}

bool Warp::gather(Register members, LaneMask active) {
  LaneMask wanted = 0;
  forEachLane(active, [&](unsigned lane) { wanted |= (*this)[members][lane]; });
  LaneMask missing = wanted & getLiveLanes() & ~active;
  if (LaneMask guardedOff = missing & current->lanes)
    fail("divergent collective: lanes ", Hex{guardedOff},
         " must take part, but their predicate is false");
  if (missing != 0)
    stall([missing] { return concat("waits for lanes ", Hex{missing}); });
  return missing == 0;
}

void Warp::checkNoneInFlight(const std::vector<Register> &operands) const {
  if (!wgmmas.hasAgent() || clock.covers(wgmmas.getLatest()))
    return;
  for (Register operand : operands) {
    const PendingResult &pending = pendingResults[operand.slot];
    if (pending.wgmma && !clock.covers(pending.epoch))
      fail("accumulator used before its wait: the WGMMA at line ",
           pending.wgmma->line, " is still in flight");
  }
}

LaneMask Warp::evaluate(Condition condition) const {
  const Lanes &values = registers[condition.predicate.slot];
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    lanes |= static_cast<LaneMask>(values[lane] & 1) << lane;
  return condition.negated ? ~lanes : lanes;
}

void Warp::branch(LaneMask lanes, unsigned target) {
  paths.branch(*current, lanes, target, program.instructions[current->pc].join);
}

void Warp::exit(LaneMask lanes) {
  paths.exit(*current, lanes);
  block.noteExit(*this);
}

void Warp::tick() {
  ++now.time;
  clock.include(now);
}

Epoch Warp::start(AsyncStream &stream) {
  // Most streams are never used, and every agent lengthens every clock.
  if (!stream.hasAgent())
    stream.setAgent(cluster.addAgent());
  return stream.start();
}

void Warp::await(const AsyncStream &stream, Epoch awaited) {
  if (stream.hasFinishedThrough(awaited))
    clock.include(awaited);
  else
    stall([] { return "waits for its own asynchronous work"; });
}

Site Warp::getSite(const Path &path) const {
  return {&program.instructions[path.pc], block.index, index};
}

std::string Warp::describeStalls() const {
  std::string lines;
  for (const Path &path : paths.getPaths())
    if (path.stall)
      lines += concat("\n  ", getSite(path), " ", path.stall());
  return lines;
}

} // namespace fp8gemm::emulator
