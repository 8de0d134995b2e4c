// The runtime's C API. Exceptions stop here.

#include "fp8gemm-c/Runtime.h"

#include "Handles.h"
#include "fp8gemm/Emulator/Emulator.h"
#include "fp8gemm/Runtime/CudaDevice.h"
#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Program.h"

#include <cstdlib>

using namespace fp8gemm;
using namespace fp8gemm::runtime;

struct Fp8gemmDevice {
  explicit Fp8gemmDevice(std::unique_ptr<Device> opened)
      : device(std::move(opened)), name(device->getName()) {}

  std::shared_ptr<Device> device;
  std::string name;
};

struct Fp8gemmProgram {
  Program program;
};

struct Fp8gemmTimer {
  std::unique_ptr<Timer> timer;
};

/// Runs `body`, and returns what it throws.
template <typename Body>
static Fp8gemmError *catchErrors(const Body &body) {
  try {
    body();
    return nullptr;
  } catch (const Error &error) {
    return new Fp8gemmError{error.getKind(), error.what()};
  } catch (const std::bad_alloc &) {
    return new Fp8gemmError{FP8GEMM_ERROR_DEVICE, "out of host memory"};
  } catch (const std::exception &error) {
    return new Fp8gemmError{FP8GEMM_ERROR_DEVICE, error.what()};
  }
}

template <typename Pointee>
static Pointee *require(Pointee *pointer, const char *name) {
  if (!pointer)
    fail(FP8GEMM_ERROR_ARGUMENT, "'", name, "' must not be NULL");
  return pointer;
}

static Call makeCall(const Fp8gemmTensor *arguments, size_t count,
                     const Fp8gemmLaunchOptions *options) {
  return {count == 0 ? arguments : require(arguments, "arguments"), count,
          options ? *options : Fp8gemmLaunchOptions{}};
}

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

Fp8gemmError *fp8gemmDeviceOpenCuda(int ordinal, Fp8gemmDevice **device) {
  return catchErrors([&] {
    require(device, "device");
    *device = new Fp8gemmDevice(openCudaDevice(ordinal));
  });
}

Fp8gemmError *fp8gemmDeviceOpenEmulator(int smCount, uint64_t seed,
                                        Fp8gemmDevice **device) {
  return catchErrors([&] {
    require(device, "device");
    if (smCount < 0)
      fail(FP8GEMM_ERROR_ARGUMENT, "the emulator cannot have ", smCount,
           " SMs; pass a positive number, or 0 for the default");
    emulator::Options options;
    options.seed = seed;
    const char *strict = std::getenv("FP8GEMM_EMULATOR_STRICT");
    options.strict = strict && std::string_view(strict) == "1";
    if (smCount != 0)
      options.smCount = smCount;
    *device = new Fp8gemmDevice(emulator::createDevice(options));
  });
}

void fp8gemmDeviceDestroy(Fp8gemmDevice *device) { delete device; }

const char *fp8gemmDeviceGetName(const Fp8gemmDevice *device) {
  return device->name.c_str();
}

int fp8gemmDeviceGetSmCount(const Fp8gemmDevice *device) {
  return static_cast<int>(device->device->getSmCount());
}

int fp8gemmDeviceGetStreamSmCount(const Fp8gemmDevice *device, void *stream) {
  return static_cast<int>(device->device->getStreamSmCount(stream));
}

int fp8gemmDeviceGetBandwidth(const Fp8gemmDevice *device) {
  return static_cast<int>(device->device->getBandwidth());
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

Fp8gemmError *fp8gemmProgramLoad(Fp8gemmDevice *device, const char *artifact,
                                 size_t size, Fp8gemmProgram **program) {
  return catchErrors([&] {
    require(program, "program");
    *program = new Fp8gemmProgram{
        Program(require(device, "device")->device,
                parseArtifact({require(artifact, "artifact"), size}))};
  });
}

void fp8gemmProgramDestroy(Fp8gemmProgram *program) { delete program; }

Fp8gemmError *fp8gemmProgramDescribeOutputs(const Fp8gemmProgram *program,
                                            Fp8gemmTensor *arguments,
                                            size_t count) {
  return catchErrors([&] {
    require(program, "program")
        ->program.describeOutputs(require(arguments, "arguments"), count);
  });
}

Fp8gemmError *fp8gemmProgramGetWorkspaceSize(
    const Fp8gemmProgram *program, const Fp8gemmTensor *arguments, size_t count,
    const Fp8gemmLaunchOptions *options, size_t *size, size_t *zeroedSize) {
  return catchErrors([&] {
    WorkspaceSize workspace =
        require(program, "program")
            ->program.getWorkspaceSize(makeCall(arguments, count, options));
    *require(size, "size") = workspace.bytes;
    *require(zeroedSize, "zeroedSize") = workspace.zeroedBytes;
  });
}

Fp8gemmError *fp8gemmProgramGetSchedules(const Fp8gemmProgram *program,
                                         const Fp8gemmTensor *arguments,
                                         size_t count,
                                         const Fp8gemmLaunchOptions *options,
                                         Fp8gemmBytes **schedules) {
  return catchErrors([&] {
    require(schedules, "schedules");
    *schedules = new Fp8gemmBytes{
        require(program, "program")
            ->program.getSchedules(makeCall(arguments, count, options))};
  });
}

Fp8gemmError *fp8gemmProgramLaunch(const Fp8gemmProgram *program,
                                   const Fp8gemmTensor *arguments, size_t count,
                                   const Fp8gemmLaunchOptions *options) {
  return catchErrors([&] {
    require(program, "program")
        ->program.launch(makeCall(arguments, count, options));
  });
}

//===----------------------------------------------------------------------===//
// Memory and timers
//===----------------------------------------------------------------------===//

Fp8gemmError *fp8gemmDeviceAllocate(Fp8gemmDevice *device, size_t size,
                                    void **memory) {
  return catchErrors([&] {
    require(memory, "memory");
    *memory = require(device, "device")->device->allocate(size);
  });
}

Fp8gemmError *fp8gemmDeviceAllocateManaged(Fp8gemmDevice *device, size_t size,
                                           void **memory) {
  return catchErrors([&] {
    require(memory, "memory");
    *memory = require(device, "device")->device->allocateManaged(size);
  });
}

Fp8gemmError *fp8gemmDeviceSynchronize(Fp8gemmDevice *device, void *stream) {
  return catchErrors(
      [&] { require(device, "device")->device->synchronize(stream); });
}

void fp8gemmDeviceFree(Fp8gemmDevice *device, void *memory) {
  if (memory)
    device->device->deallocate(memory);
}

Fp8gemmError *fp8gemmDeviceCopy(Fp8gemmDevice *device, void *to,
                                const void *from, size_t size, void *stream) {
  return catchErrors([&] {
    if (size != 0)
      require(device, "device")
          ->device->copy(require(to, "to"), require(from, "from"), size,
                         stream);
  });
}

Fp8gemmError *fp8gemmDeviceWrite(Fp8gemmDevice *device, void *to,
                                 const void *from, size_t size) {
  return catchErrors([&] {
    if (size != 0)
      require(device, "device")
          ->device->write(require(to, "to"), require(from, "from"), size);
  });
}

Fp8gemmError *fp8gemmTimerCreate(Fp8gemmDevice *device, Fp8gemmTimer **timer) {
  return catchErrors([&] {
    require(timer, "timer");
    *timer = new Fp8gemmTimer{require(device, "device")->device->createTimer()};
  });
}

void fp8gemmTimerDestroy(Fp8gemmTimer *timer) { delete timer; }

Fp8gemmError *fp8gemmTimerStart(Fp8gemmTimer *timer, void *stream) {
  return catchErrors([&] { require(timer, "timer")->timer->start(stream); });
}

Fp8gemmError *fp8gemmTimerStop(Fp8gemmTimer *timer, void *stream,
                               double *seconds) {
  return catchErrors([&] {
    require(seconds, "seconds");
    *seconds = require(timer, "timer")->timer->stop(stream);
  });
}
