// Streams of other contexts, reused handles, and the memory of graphs.

#include "CudaWorkspaces.h"
#include "Fixture.h"

#include <set>
#include <sys/mman.h>

namespace fp8gemm::test {
namespace {

namespace cuda = runtime::cuda;
using mock::MockContext;
using testing::ElementsAre;
using testing::FieldsAre;

struct StreamTest : MockGpuTest {
  Owned<Fp8gemmProgram> loadWithCounter() {
    artifact["workspace"] = {{"bytes", 4}, {"zeroed_bytes", 4}};
    return load();
  }

  void *getCounter(const Owned<Fp8gemmProgram> &program) const {
    launch(program);
    return getParameter<void *>(kWorkspacePointer);
  }

  MockContext green = {0, MockContext::Green};
  MockContext other = {0, MockContext::Other};
};

TEST_F(StreamTest, TheDefaultStreamOfAGreenContextIsUsed) {
  mock::getContextStack() = {&green};
  for (uintptr_t handle = 0; handle <= cuda::kStreamPerThread; ++handle) {
    options.stream = reinterpret_cast<void *>(handle);
    launch();
    EXPECT_EQ(driver.lastLaunch.context, &green);
  }
  EXPECT_THAT(mock::getContextStack(), ElementsAre(&green));
}

TEST_F(StreamTest, AGreenContextHasFewerSms) {
  EXPECT_EQ(fp8gemmDeviceGetStreamSmCount(open().get(), nullptr), 132);
  mock::getContextStack() = {&green};
  EXPECT_EQ(fp8gemmDeviceGetStreamSmCount(open().get(), nullptr), 16);
  setRows(30'000);
  launch();
  EXPECT_EQ(driver.lastLaunch.config.grid[0], 16U);
}

// The mock has an H100's memory, which peaks at 3,352 GB/s.
TEST_F(StreamTest, TheBandwidthIsWhatAKernelCanRead) {
  EXPECT_EQ(fp8gemmDeviceGetBandwidth(open().get()), 2800);
}

TEST_F(StreamTest, WaitsAndCopiesFollowAGreenContext) {
  mock::getContextStack() = {&green};
  check(fp8gemmDeviceSynchronize(open().get(), nullptr));
  EXPECT_EQ(std::exchange(driver.lastSynchronized, nullptr), &green);
  char byte = 0;
  check(fp8gemmDeviceCopy(open().get(), &byte, "a", 1, nullptr));
  EXPECT_EQ(driver.lastSynchronized, &green);
}

TEST_F(StreamTest, EachGreenContextHasItsOwnCounter) {
  Owned<Fp8gemmProgram> program = loadWithCounter();
  std::set<void *> counters = {getCounter(program)};
  MockContext second = green;
  for (MockContext *context : {&green, &second, &green}) {
    mock::getContextStack() = {context};
    counters.insert(getCounter(program));
  }
  EXPECT_EQ(counters.size(), 3U);
}

TEST_F(StreamTest, AnyOtherContextsDefaultStreamIsOrderedByEvents) {
  mock::getContextStack() = {&other};
  launch();
  cuda::Context primary = driver.lastLaunch.context;
  EXPECT_THAT(driver.streamWaits, ElementsAre(FieldsAre(primary, &other, 0),
                                              FieldsAre(&other, primary, 1)));
  EXPECT_EQ(driver.waits, 0);
  EXPECT_EQ(driver.liveEvents, 0);
  EXPECT_THAT(mock::getContextStack(), ElementsAre(&other));
}

TEST_F(StreamTest, AContextOfAnotherGpuPlaysNoPart) {
  green.gpu = 1;
  mock::getContextStack() = {&green};
  launch();
  EXPECT_EQ(driver.lastLaunch.gpu, 0);
  EXPECT_TRUE(driver.streamWaits.empty());
}

TEST_F(StreamTest, AReusedHandleGetsANewCounter) {
  Owned<Fp8gemmProgram> program = loadWithCounter();
  options.stream = &options;
  void *first = getCounter(program);
  driver.streamIds[options.stream] = 7;
  EXPECT_NE(getCounter(program), first);
}

TEST_F(StreamTest, EndlessStreamsTakeBoundedMemory) {
  constexpr int kMaxStreams = cuda::Workspaces::kMaxStreams;
  Owned<Fp8gemmProgram> program = loadWithCounter();
  options.stream = &options;
  for (int id = 0; id < 3 * kMaxStreams; ++id) {
    driver.streamIds[options.stream] = id;
    launch(program);
  }
  EXPECT_EQ(driver.allocatedBytes, kMaxStreams * runtime::kLentWorkspaceBytes);
  EXPECT_EQ(driver.freesAfterUse, 2 * kMaxStreams);
  EXPECT_EQ(driver.waits, 0);
}

TEST_F(StreamTest, ADestroyedGraphGivesItsCountersBack) {
  Owned<Fp8gemmProgram> program = loadWithCounter();
  driver.capturing = true;
  std::set<void *> counters;
  for (driver.captureId = 0; driver.captureId < 100; ++driver.captureId) {
    counters.insert({getCounter(program), getCounter(program)});
    mock::destroyGraphs();
  }
  EXPECT_EQ(counters.size(), 2U);

  // A graph may also outlive the device.
  launch(program);
  program.reset();
  mock::destroyGraphs();
  EXPECT_EQ(driver.allocatedBytes, 0U);
}

TEST_F(StreamTest, AGraphsAllocationIsTakenOnlyDuringCapture) {
  // The driver reserves such addresses, and knows no memory there yet.
  constexpr size_t kBytes = 4096;
  void *reserved =
      mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  arguments[kD].data = options.workspace = reserved;
  options.workspaceSize = kBytes;
  artifact["workspace"]["bytes"] = kBytes;
  EXPECT_ERROR(launch(), ARGUMENT, "'d' points to no memory");
  driver.capturing = true;
  launch();
  EXPECT_EQ(driver.launchCount, 1);
  munmap(reserved, kBytes);
}

TEST_F(StreamTest, HostMemoryIsRefusedDuringCaptureToo) {
  driver.capturing = true;
  std::array<int32_t, 4> ends{};
  arguments[kGroups].data = ends.data();
  EXPECT_ERROR(launch(), ARGUMENT, "'groups' is in host memory");
}

} // namespace
} // namespace fp8gemm::test
