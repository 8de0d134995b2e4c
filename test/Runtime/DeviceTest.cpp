// Opening devices, sharing them with the caller, and what drivers get wrong.

#include "Fixture.h"

namespace fp8gemm::test {
namespace {

namespace cuda = runtime::cuda;
using DeviceTest = MockGpuTest;

TEST_F(DeviceTest, NoDriver) {
  EXPECT_ERROR(cuda::Driver::load("libcuda-absent.so.1"), NO_DEVICE,
               "no NVIDIA driver: libcuda-absent.so.1");
  EXPECT_ERROR(cuda::Driver::load("libm.so.6"), NO_DEVICE,
               "the NVIDIA driver lacks cuDriverGetVersion");
  driver.versionResult = cuda::kErrorStubLibrary;
  EXPECT_ERROR(open(), NO_DEVICE, "the CUDA toolkit's stub");
}

TEST_F(DeviceTest, OldDriver) {
  driver.version = 12060;
  EXPECT_ERROR(open(), NO_DEVICE,
               "supports CUDA 12.6, but PTX 8.6 needs CUDA 12.7");
  driver.version = 12070;
  EXPECT_NO_THROW(open());
}

TEST_F(DeviceTest, NoGpu) {
  EXPECT_ERROR(open(2), NO_DEVICE,
               "there is no GPU 2: the NVIDIA driver sees 2");
  EXPECT_ERROR(open(-1), NO_DEVICE, "there is no GPU -1");
  driver.initResult = cuda::kErrorNoDevice;
  EXPECT_ERROR(open(), NO_DEVICE, "no GPU: the NVIDIA driver sees none");
  driver.initResult = cuda::kErrorNotInitialized;
  EXPECT_ERROR(open(), NO_DEVICE, "forked from one that has used CUDA");
  driver.initResult = 803;
  EXPECT_ERROR(open(), NO_DEVICE,
               "cannot start: mock failure (CUDA error 803)");
}

TEST_F(DeviceTest, NotHopper) {
  driver.gpus = {{"A100", 80}, {"B200", 100}};
  EXPECT_ERROR(open(0), NO_DEVICE,
               "GPU 0 (A100) has compute capability 8.0, but the kernels use "
               "WGMMA, which only Hopper (9.0) has");
  EXPECT_ERROR(open(1), NO_DEVICE, "(B200) has compute capability 10.0");
  EXPECT_EQ(driver.gpus[0].retainCount, 0);
}

TEST_F(DeviceTest, TwoGpusLeaveTheCallersContextAlone) {
  driver.gpus[1] = {"H20", 90, 78};
  EXPECT_STREQ(fp8gemmDeviceGetName(open(1).get()), "H20");
  EXPECT_EQ(fp8gemmDeviceGetSmCount(open(1).get()), 78);

  mock::MockContext other = {0, mock::MockContext::Other};
  cuda::Context callers = &other;
  mock::getContextStack() = {callers};
  Owned<Fp8gemmProgram> first = load(0);
  Owned<Fp8gemmProgram> second = load(1);
  launch(first);
  EXPECT_EQ(driver.lastLaunch.gpu, 0);
  EXPECT_ERROR(launch(second), ARGUMENT, "'a' is on GPU 0");
  for (const Fp8gemmTensor &tensor : arguments)
    mock::registerMemory(tensor.data, 1, mock::Memory::Device, 1);
  launch(second);
  EXPECT_EQ(driver.lastLaunch.gpu, 1);
  EXPECT_THAT(mock::getContextStack(), testing::ElementsAre(callers));
}

TEST_F(DeviceTest, AProgramKeepsItsDeviceAlive) {
  Owned<Fp8gemmProgram> program = load();
  EXPECT_EQ(driver.gpus[0].retainCount, 1);
  program.reset();
  EXPECT_EQ(driver.gpus[0].retainCount, 0);
  EXPECT_EQ(driver.loadedModules, 0);
}

TEST_F(DeviceTest, ShowsTheCompilersLog) {
  driver.compileErrors = "line 7: unknown instruction";
  EXPECT_ERROR(load(), DEVICE,
               "cannot compile the PTX: mock failure (CUDA error 218)\nline 7: "
               "unknown instruction");
}

TEST_F(DeviceTest, SaysWhatTheDriverFailedToDo) {
  driver.launchResult = cuda::kErrorInvalidHandle;
  EXPECT_ERROR(launch(), DEVICE, "failed to launch the kernel: mock failure");
  options.stream = &options;
  EXPECT_ERROR(launch(), ARGUMENT, "the stream does not belong to GPU 0");
  plan["shared_bytes"] = 300000;
  EXPECT_ERROR(load(), DEVICE, "failed to grant the kernel its shared memory");
  EXPECT_EQ(driver.loadedModules, 0);
}

TEST_F(DeviceTest, AllocatesAndCopies) {
  Owned<Fp8gemmDevice> device = open();
  void *memory = nullptr;
  check(fp8gemmDeviceAllocate(device.get(), 0, &memory));
  fp8gemmDeviceFree(device.get(), memory);
  fp8gemmDeviceFree(device.get(), nullptr);

  std::array<char, 4> back{};
  check(fp8gemmDeviceAllocate(device.get(), 4, &memory));
  check(fp8gemmDeviceCopy(device.get(), memory, "abc", 4, nullptr));
  check(fp8gemmDeviceCopy(device.get(), back.data(), memory, 4, nullptr));
  fp8gemmDeviceFree(device.get(), memory);
  EXPECT_STREQ(back.data(), "abc");
  EXPECT_EQ(driver.waits, 2);

  EXPECT_ERROR(check(fp8gemmDeviceAllocate(device.get(), 1UL << 40, &memory)),
               DEVICE, "cannot allocate 1099511627776 bytes on GPU 0");
}

TEST_F(DeviceTest, AllocatesDuringACapture) {
  Owned<Fp8gemmDevice> device = open();
  driver.capturing = true;
  void *memory = nullptr;
  EXPECT_NO_THROW(check(fp8gemmDeviceAllocate(device.get(), 4, &memory)));
  fp8gemmDeviceFree(device.get(), memory);
}

TEST_F(DeviceTest, WritesDuringACapture) {
  Owned<Fp8gemmDevice> device = open();
  std::array<char, 4> memory = {};
  driver.capturing = true;
  check(fp8gemmDeviceWrite(device.get(), memory.data(), "abc", 4));
  EXPECT_STREQ(memory.data(), "abc");
  EXPECT_EQ(driver.waits, 0);
}

TEST_F(DeviceTest, Times) {
  Owned<Fp8gemmTimer> timer =
      create<Fp8gemmTimer>(fp8gemmTimerCreate, open().get());
  launch();
  check(fp8gemmTimerStart(timer.get(), nullptr));
  launch();
  launch();
  double seconds = 0;
  check(fp8gemmTimerStop(timer.get(), nullptr, &seconds));
  EXPECT_FLOAT_EQ(seconds, 20e-6);
  timer.reset();
  EXPECT_EQ(driver.liveEvents, 0);
}

TEST_F(DeviceTest, Emulator) {
  auto device = create<Fp8gemmDevice>(fp8gemmDeviceOpenEmulator, 3, 0);
  EXPECT_EQ(fp8gemmDeviceGetSmCount(device.get()), 3);
  EXPECT_ERROR(create<Fp8gemmTimer>(fp8gemmTimerCreate, device.get()), DEVICE,
               "only a GPU can time kernels");
  EXPECT_ERROR(create<Fp8gemmDevice>(fp8gemmDeviceOpenEmulator, -1, 0),
               ARGUMENT, "the emulator cannot have -1 SMs");
}

TEST_F(DeviceTest, EmulatorOutOfMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "ASan's operator new ends the process instead of throwing";
#endif
  auto device = create<Fp8gemmDevice>(fp8gemmDeviceOpenEmulator, 0, 0);
  void *memory = nullptr;
  EXPECT_ERROR(check(fp8gemmDeviceAllocate(device.get(), 1UL << 60, &memory)),
               DEVICE, "out of host memory");
}

TEST_F(DeviceTest, NullPointers) {
  EXPECT_ERROR(check(fp8gemmDeviceOpenCuda(0, nullptr)), ARGUMENT,
               "'device' must not be NULL");
  EXPECT_ERROR(launch(nullptr), ARGUMENT, "'program' must not be NULL");
  EXPECT_ERROR(check(fp8gemmProgramLaunch(load().get(), nullptr, 6, nullptr)),
               ARGUMENT, "'arguments' must not be NULL");
  check(fp8gemmProgramLaunch(load().get(), arguments.data(), 6, nullptr));
  EXPECT_EQ(driver.launchCount, 1);
}

} // namespace
} // namespace fp8gemm::test
