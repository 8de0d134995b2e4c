// Moves a workload to a device, launches it and times it.

#include "Runner.h"

#include <algorithm>
#include <array>

namespace fp8gemm::tools {

ChosenDevice chooseDevice(const Options &options) {
  ChosenDevice chosen;
  if (options.device != "emulator") {
    try {
      return {create<Fp8gemmDevice>(fp8gemmDeviceOpenCuda, 0), true, ""};
    } catch (const runtime::Error &error) {
      if (options.device == "cuda" ||
          error.getKind() != FP8GEMM_ERROR_NO_DEVICE)
        throw;
      chosen.whyNoGpu = error.what();
    }
  }
  chosen.handle = create<Fp8gemmDevice>(fp8gemmDeviceOpenEmulator, options.sms,
                                        options.seed);
  return chosen;
}

Runner::Runner(Fp8gemmDevice *device, const std::string &artifact,
               const std::vector<HostTensor> &tensors, size_t count,
               const Options &options)
    : device(device), tensors(tensors),
      program(create<Fp8gemmProgram>(fp8gemmProgramLoad, device,
                                     artifact.data(), artifact.size())) {
  launchOptions.smLimit = options.sms;
  launchOptions.dependentLaunch = options.dependentLaunch;
  for (size_t position = 0; position < count; ++position) {
    const HostTensor &tensor = tensors[position];
    arguments.push_back(tensor.getView(upload(tensor.getStorage())));
  }

  size_t size = 0;
  size_t zeroedSize = 0;
  check(fp8gemmProgramGetWorkspaceSize(program.get(), arguments.data(),
                                       arguments.size(), &launchOptions, &size,
                                       &zeroedSize));
  if (size != 0) {
    checkFitsInMemory("a workspace of " + std::to_string(size) + " bytes",
                      double(size));
    // The part that need not be zero is not, in case a kernel counts on it.
    std::vector<uint8_t> workspace(size, 0xff);
    std::fill_n(workspace.begin(), zeroedSize, 0);
    launchOptions.workspace = upload(workspace);
    launchOptions.workspaceSize = size;
  }
}

void *Runner::upload(const std::vector<uint8_t> &bytes) {
  void *memory = nullptr;
  check(fp8gemmDeviceAllocate(device, bytes.size(), &memory));
  buffers.emplace_back(memory, [owner = device](void *buffer) {
    fp8gemmDeviceFree(owner, buffer);
  });
  check(fp8gemmDeviceCopy(device, memory, bytes.data(), bytes.size(),
                          launchOptions.stream));
  return memory;
}

std::string Runner::getSchedules() const {
  return createString(fp8gemmProgramGetSchedules, program.get(),
                      arguments.data(), arguments.size(), &launchOptions);
}

void Runner::launch() const {
  check(fp8gemmProgramLaunch(program.get(), arguments.data(), arguments.size(),
                             &launchOptions));
}

HostTensor Runner::download(unsigned position) const {
  HostTensor result = tensors[position];
  std::vector<uint8_t> &storage = result.getStorage();
  check(fp8gemmDeviceCopy(device, storage.data(), buffers[position].get(),
                          storage.size(), launchOptions.stream));
  return result;
}

bool Runner::hasChanged(unsigned position) const {
  return download(position).getStorage() != tensors[position].getStorage();
}

double Runner::time() const {
  // A round is long enough to hide the timer, and short enough not to heat the
  // chip far beyond what a model's mix of kernels would.
  constexpr double kRoundSeconds = 1.5e-3;
  constexpr double kMaxLaunches = 1000;

  Owned<Fp8gemmTimer> timer = create<Fp8gemmTimer>(fp8gemmTimerCreate, device);
  auto timeRound = [&](int launches) {
    // This untimed launch keeps the GPU busy while the first timed one is
    // queued.
    launch();
    check(fp8gemmTimerStart(timer.get(), launchOptions.stream));
    for (int count = 0; count < launches; ++count)
      launch();
    double seconds = 0;
    check(fp8gemmTimerStop(timer.get(), launchOptions.stream, &seconds));
    return seconds / launches;
  };

  auto launches = static_cast<int>(
      std::clamp(kRoundSeconds / timeRound(1), 1.0, kMaxLaunches));
  std::array<double, 9> rounds;
  for (double &round : rounds)
    round = timeRound(launches);
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

} // namespace fp8gemm::tools
