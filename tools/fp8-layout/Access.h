// One instruction of a warp on shared memory, and its bank conflicts.

#ifndef FP8GEMM_TOOLS_FP8_LAYOUT_ACCESS_H
#define FP8GEMM_TOOLS_FP8_LAYOUT_ACCESS_H

#include "Tile.h"

namespace fp8gemm::tools {

/// The banks serve a line's worth of lanes at a time, a *phase*. A phase takes
/// as many passes as the most different words that it asks of one bank.
struct Access {
  int64_t bytesPerLane = 0;
  /// By lane, each a multiple of `bytesPerLane`.
  std::vector<int64_t> offsets{};

  int64_t getLanesPerPhase() const;
  int64_t countPhases() const;
  int64_t countPasses() const;

  /// Such as "4 phases of 8 lanes in 8 passes. Bank conflicts: 4".
  std::string describeConflicts() const;
  /// The lanes that touch each chunk, coloured by phase.
  Grid draw(const Tile &tile) const;
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_LAYOUT_ACCESS_H
