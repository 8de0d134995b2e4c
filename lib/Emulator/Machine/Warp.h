// A warp: its registers, and the loop that executes its instructions.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_WARP_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_WARP_H

#include "Machine/Divergence.h"
#include "Machine/Ordering.h"
#include "Machine/Program.h"
#include "Machine/SharedMemory.h"
#include "Machine/Site.h"
#include "PTX/Type.h"

#include <array>
#include <vector>

namespace fp8gemm::emulator {

class Block;
class Cluster;

/// Copies are committed and awaited by each thread on its own.
struct ThreadStreams {
  AsyncStream copies;
  /// A bulk store finishes twice: reading its source, and then writing.
  AsyncStream bulkReads;
  AsyncStream bulkWrites;
};

/// The WGMMA that is to write a register.
struct PendingResult {
  const Instruction *wgmma = nullptr;
  Epoch epoch{0, 0};
};

class Warp {
public:
  Warp(Block &block, unsigned index, LaneMask lanes);

  /// Executes at most `budget` instructions, and returns whether any finished.
  bool run(unsigned budget);
  LaneMask getLiveLanes() const { return paths.getLiveLanes(); }
  bool abandonJoins() { return paths.abandonJoins(); }
  /// One line for each path that is stalled.
  std::string describeStalls() const;

  Lanes &operator[](Register reg) { return registers[reg.slot]; }
  void set(Register reg, unsigned lane, uint64_t value) {
    registers[reg.slot][lane] = value & lowBits(reg.bits);
  }
  /// The lanes in which `condition` holds.
  LaneMask evaluate(Condition condition) const;

  // What the current instruction can do to control flow.
  Path &getPath() { return *current; }
  void branch(LaneMask lanes, unsigned target);
  void exit(LaneMask lanes);
  /// Has the instruction tried again later, in place of finishing.
  void stall(StallReason reason) { current->stall = std::move(reason); }

  Site getSite() const { return getSite(*current); }
  /// An access by the current instruction that is over when it is.
  Access makeAccess(Access::Kind kind) const { return {kind, getSite(), now}; }
  /// Follows any publication of `clock`, which must not cover later work.
  void tick();
  /// Starts an asynchronous operation on one of this warp's streams.
  Epoch start(AsyncStream &stream);
  /// Stalls until the operations of `stream` up to `awaited` have finished.
  void await(const AsyncStream &stream, Epoch awaited);

  Block &block;
  Cluster &cluster;
  const unsigned index;
  VectorClock clock;

  std::array<ThreadStreams, kWarpSize> streams;
  AsyncStream wgmmas;
  /// By slot.
  std::vector<PendingResult> pendingResults;
  /// Per thread, as `setmaxnreg` counts them.
  unsigned registerCount;

private:
  Site getSite(const Path &path) const;
  bool step();
  bool gather(Register members, LaneMask active);
  void checkNoneInFlight(const std::vector<Register> &operands) const;

  const Program &program;
  std::vector<Lanes> registers;
  PathSet paths;
  Path *current = nullptr;
  Epoch now;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_WARP_H
