// How the lanes of a warp part at a branch and meet again.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_DIVERGENCE_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_DIVERGENCE_H

#include "Machine/Program.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::emulator {

/// Sets each branch's `join` to its immediate post-dominator, which is where
/// the hardware reconverges.
void findJoins(std::vector<Instruction> &instructions);

/// Says what a path is waiting for. It is called only to report a deadlock.
using StallReason = std::function<std::string()>;

/// Lanes that are at the same instruction.
struct Path {
  unsigned pc = 0;
  LaneMask lanes = 0;
  /// Set while the instruction at `pc` cannot finish.
  StallReason stall;
  /// The last poll that failed, if the path has done nothing visible since.
  std::optional<unsigned> failedPoll;
};

class PathSet {
public:
  explicit PathSet(LaneMask lanes);

  LaneMask getLiveLanes() const { return live; }
  const std::vector<Path> &getPaths() const { return paths; }

  /// Merges the paths that have met, and picks one that can go on, if any.
  Path *select();
  void clearStalls();

  /// These take `lanes` away from `path`, which came from `select`.
  void branch(Path &path, LaneMask lanes, unsigned target,
              std::optional<unsigned> join);
  void exit(Path &path, LaneMask lanes);

  /// Lets lanes go on without those that they expect to meet, as independent
  /// thread scheduling must when nothing else can. Returns whether any did.
  bool abandonJoins();

private:
  struct Join {
    unsigned pc;
    LaneMask lanes;
  };

  void merge();
  bool isHeldAtJoin(const Path &path) const;

  LaneMask live;
  std::vector<Path> paths;
  std::vector<Join> joins;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_DIVERGENCE_H
