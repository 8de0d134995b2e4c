// Where a call's intermediates lie in its workspace.

#ifndef FP8GEMM_LIB_RUNTIME_INTERMEDIATES_H
#define FP8GEMM_LIB_RUNTIME_INTERMEDIATES_H

#include "Arguments.h"

namespace fp8gemm::runtime {

/// An intermediate is live from the first launch that addresses it to the last.
/// Those that are never live together may share memory. Meant for the stack.
class IntermediateLayout {
public:
  /// Leaves the first `start` bytes of the workspace alone.
  explicit IntermediateLayout(size_t start) : start(start), end(start) {}

  /// Takes the launches that run, in order.
  void addLaunch(const Artifact &artifact, const Launch &launch);
  /// Follows the last `addLaunch`.
  void place(const Artifact &artifact, const BoundArguments &arguments);

  /// The bytes of workspace that the call needs.
  size_t getEnd() const { return end; }
  void setAddresses(BoundArguments &arguments, void *workspace) const;

private:
  struct Placement {
    unsigned intermediate;
    unsigned firstLaunch, lastLaunch;
    size_t bytes, offset;
  };

  /// The lowest offset at which `placements[at]` meets none before it.
  size_t findGap(size_t at) const;

  size_t start, end;
  unsigned launchCount = 0;
  /// Only the first `count` are set.
  std::array<Placement, kMaxIntermediates> placements;
  size_t count = 0;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_INTERMEDIATES_H
