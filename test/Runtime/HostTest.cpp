// The queue that compiled host code uses, on the mock driver's GPU.

#include "fp8gemm-c/Host.h"
#include "Fixture.h"

namespace fp8gemm::test {
namespace {

class HostTest : public MockGpuTest {
public:
  HostTest() {
    options.stream = &stream;
    check(fp8gemmQueueCreate(device.get(), &options, &queue));
    fp8gemmQueueBegin(queue);
  }
  ~HostTest() override { fp8gemmQueueDestroy(queue); }

  void launchOnQueue() {
    if (text.empty())
      text = artifact.dump();
    fp8gemmHostLaunch(text.data(), text.size(), arguments.data(),
                      arguments.size());
  }

  Owned<Fp8gemmDevice> device = open();
  Fp8gemmQueue *queue = nullptr;
  std::string text;
  int stream = 0;
};

TEST_F(HostTest, LoadsOnceAndLaunchesOnItsStream) {
  launchOnQueue();
  launchOnQueue();
  check(fp8gemmQueueEnd(queue));
  EXPECT_EQ(driver.loadedModules, 1);
  EXPECT_EQ(driver.launchCount, 2);
  EXPECT_EQ(driver.lastLaunch.config.stream, &stream);
  EXPECT_EQ(driver.waits, 0);
}

TEST_F(HostTest, WaitsOnlyIfKernelsMayBeRunning) {
  fp8gemmHostWait();
  fp8gemmHostWait();
  EXPECT_EQ(driver.waits, 1);
  launchOnQueue();
  fp8gemmHostWait();
  EXPECT_EQ(driver.waits, 2);

  launchOnQueue();
  driver.capturing = true;
  fp8gemmHostWait();
  EXPECT_ERROR(check(fp8gemmQueueEnd(queue)), ARGUMENT, "being captured");
}

TEST_F(HostTest, KeepsTheFirstErrorAndThenLaunchesNothing) {
  arguments[kA].type = FP8GEMM_TYPE_F16;
  launchOnQueue();
  arguments[kA].type = FP8GEMM_TYPE_F8E4M3FN;
  launchOnQueue();
  EXPECT_EQ(driver.launchCount, 0);
  EXPECT_ERROR(check(fp8gemmQueueEnd(queue)), ARGUMENT, "argument 'a'");

  fp8gemmQueueBegin(queue);
  launchOnQueue();
  check(fp8gemmQueueEnd(queue));
  EXPECT_EQ(driver.launchCount, 1);
}

TEST_F(HostTest, SuppliesAWorkspace) {
  artifact["workspace"] = {{"bytes", 1000}, {"zeroed_bytes", 8}};
  driver.parameterBytes = {128, 128, 128, 8, 4, 8, 8};
  launchOnQueue();
  *getParameter<int64_t *>(kWorkspacePointer) = -1;
  launchOnQueue();
  check(fp8gemmQueueEnd(queue));
  EXPECT_EQ(*getParameter<int64_t *>(kWorkspacePointer), 0);
}

TEST_F(HostTest, ReusesMemoryOfTheSameKind) {
  void *first = fp8gemmHostAllocate(1000, 0);
  void *second = fp8gemmHostAllocate(1000, 0);
  EXPECT_NE(first, second);
  fp8gemmHostFree(first);
  EXPECT_NE(fp8gemmHostAllocate(1000, 1), first);
  EXPECT_NE(fp8gemmHostAllocate(2000, 0), first);
  EXPECT_EQ(fp8gemmHostAllocate(990, 0), first);
  check(fp8gemmQueueEnd(queue));
}

TEST_F(HostTest, CopiesAConstantOnce) {
  static constexpr char kData[] = "abc";
  const void *copy = fp8gemmHostGetConstant(kData, sizeof kData);
  EXPECT_NE(copy, kData);
  EXPECT_STREQ(static_cast<const char *>(copy), kData);
  EXPECT_EQ(fp8gemmHostGetConstant(kData, sizeof kData), copy);
}

} // namespace
} // namespace fp8gemm::test
