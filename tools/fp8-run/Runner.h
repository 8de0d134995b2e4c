// Chooses a device, and runs a workload on it through the C API.

#ifndef FP8GEMM_TOOLS_FP8_RUN_RUNNER_H
#define FP8GEMM_TOOLS_FP8_RUN_RUNNER_H

#include "Data/HostTensor.h"
#include "Options.h"
#include "common/Api.h"

#include <functional>

namespace fp8gemm::tools {

struct ChosenDevice {
  Owned<Fp8gemmDevice> handle;
  bool isGpu = false;
  /// Why no GPU is used, if one was looked for.
  std::string whyNoGpu;
};

ChosenDevice chooseDevice(const Options &options);

/// A program and its arguments, on a device.
class Runner {
public:
  /// The arguments are the first `count` of the tensors.
  Runner(Fp8gemmDevice *device, const std::string &artifact,
         const std::vector<HostTensor> &tensors, size_t count,
         const Options &options);

  /// One a line.
  std::string getSchedules() const;
  void launch() const;
  HostTensor download(unsigned position) const;
  /// Whether any byte of an argument or its guard bands has changed.
  bool hasChanged(unsigned position) const;
  /// The median seconds per launch, back to back on the same arguments.
  double time() const;

private:
  void *upload(const std::vector<uint8_t> &bytes);

  Fp8gemmDevice *device;
  const std::vector<HostTensor> &tensors;
  Owned<Fp8gemmProgram> program;
  /// The arguments' storage by position, and then the workspace.
  std::vector<std::unique_ptr<void, std::function<void(void *)>>> buffers;
  std::vector<Fp8gemmTensor> arguments;
  Fp8gemmLaunchOptions launchOptions{};
};

} // namespace fp8gemm::tools

#endif // FP8GEMM_TOOLS_FP8_RUN_RUNNER_H
