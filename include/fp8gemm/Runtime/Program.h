// An artifact loaded on a device, ready to launch.

#ifndef FP8GEMM_RUNTIME_PROGRAM_H
#define FP8GEMM_RUNTIME_PROGRAM_H

#include "fp8gemm/Runtime/Artifact.h"
#include "fp8gemm/Runtime/Device.h"

#include <memory>

namespace fp8gemm::runtime {

class BoundArguments;

/// What a caller passes to a launch.
struct Call {
  const Fp8gemmTensor *arguments = nullptr;
  size_t count = 0;
  Fp8gemmLaunchOptions options{};
};

struct WorkspaceSize {
  size_t bytes = 0;
  size_t zeroedBytes = 0;
};

/// Nothing changes after construction, so threads may share a program.
class Program {
public:
  Program(std::shared_ptr<Device> device, Artifact artifact);

  /// Describes each output among `arguments`, by the tensors before it.
  void describeOutputs(Fp8gemmTensor *arguments, size_t count) const;
  /// What the caller must supply.
  WorkspaceSize getWorkspaceSize(const Call &call) const;
  /// The schedule of each kernel that the call would run, one a line.
  std::string getSchedules(const Call &call) const;
  /// Allocates nothing unless it fails, is asked to check groups, or borrows a
  /// new workspace.
  void launch(const Call &call) const;

private:
  void uploadConstants();
  BoundArguments bind(const Call &call) const;
  /// The part of the workspace that holds no intermediates.
  WorkspaceSize getCounterSize(const BoundArguments &arguments) const;
  bool isDependent(const Launch &launch, bool isFirst,
                   const Fp8gemmLaunchOptions &options) const;
  void checkWorkspace(size_t bytes, const Fp8gemmLaunchOptions &options) const;
  void checkGroupsOnHost(const BoundArguments &arguments, void *stream) const;

  /// Declared first, so that it outlives the kernels.
  std::shared_ptr<Device> device;
  Artifact artifact;
  /// The address of each constant, and null for every other intermediate.
  std::vector<std::unique_ptr<void, std::function<void(void *)>>> constants;
  /// One for each of the artifact's launches.
  std::vector<std::unique_ptr<Kernel>> kernels;
  /// Whether the kernels wait for their predecessor before they read.
  bool supportsDependentLaunch;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_PROGRAM_H
