// What reaches the driver when a plan is carried out.

#include "Fixture.h"

#include <atomic>
#include <cstdlib>
#include <set>
#include <thread>

static std::atomic<size_t> allocationCount = 0;

// These replace the standard ones in the runtime too.
void *operator new(size_t size) {
  ++allocationCount;
  if (void *memory = std::malloc(size))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace fp8gemm::test {
namespace {

namespace cuda = runtime::cuda;
using testing::ElementsAre;

struct LaunchTest : MockGpuTest {
  std::string getSchedules() const {
    return createString(fp8gemmProgramGetSchedules, load().get(),
                        arguments.data(), arguments.size(), &options);
  }

  uint64_t getAddress(size_t position) const {
    return reinterpret_cast<uint64_t>(arguments[position].data);
  }

  const cuda::LaunchConfig &config = driver.lastLaunch.config;
};

TEST_F(LaunchTest, PassesConfigurationAndScalars) {
  options.stream = &options;
  launch();
  EXPECT_THAT(config.grid, ElementsAre(6, 1, 1));
  EXPECT_THAT(config.block, ElementsAre(384, 1, 1));
  EXPECT_EQ(config.sharedBytes, 200000U);
  EXPECT_EQ(config.stream, options.stream);
  EXPECT_EQ(config.attributeCount, 0U);
  EXPECT_EQ(getParameter<uint64_t>(kScalesPointer), getAddress(kAScales));
  EXPECT_EQ(getParameter<int32_t>(kRowCount), 300);
  EXPECT_EQ(getParameter<int64_t>(kScalesStride), 4);
}

TEST_F(LaunchTest, EncodesTensorMapsInnermostFirst) {
  launch();
  auto b = getParameter<mock::TensorMap>(kMapOfB);
  EXPECT_EQ(b.address, getAddress(kB));
  EXPECT_EQ(b.type, cuda::kMapTypeU8);
  EXPECT_THAT(b.sizes, ElementsAre(512, 256, 4, 0, 0));
  EXPECT_THAT(b.strides, ElementsAre(512, 131072, 0, 0));
  EXPECT_THAT(b.box, ElementsAre(64, 128, 1, 0, 0));
  EXPECT_EQ(b.swizzle, cuda::kMapSwizzle64);
  EXPECT_EQ(b.l2Promotion, cuda::kMapL2Promotion256);
  EXPECT_EQ(b.fill, cuda::kMapFillZero);
  EXPECT_EQ(getParameter<mock::TensorMap>(kMapOfA).swizzle,
            cuda::kMapSwizzle128);
}

TEST_F(LaunchTest, AStoreMapMayStartBeforeItsTensor) {
  const std::tuple<const char *, int32_t, int, uint64_t> types[] = {
      {"bf16", FP8GEMM_TYPE_BF16, cuda::kMapTypeBF16, 2},
      {"f16", FP8GEMM_TYPE_F16, cuda::kMapTypeF16, 2},
      {"f32", FP8GEMM_TYPE_F32, cuda::kMapTypeF32, 4}};
  for (auto [name, type, mapType, bytes] : types) {
    artifact["arguments"][kD]["type"] = name;
    arguments[kD].type = type;
    launch();
    auto d = getParameter<mock::TensorMap>(kMapOfD);
    EXPECT_EQ(d.type, mapType);
    EXPECT_EQ(d.address, getAddress(kD) - bytes * 64 * 256);
    EXPECT_THAT(d.strides, ElementsAre(256 * bytes, 256 * bytes, 0, 0));
  }
}

TEST_F(LaunchTest, LimitsSms) {
  setRows(1 << 20);
  for (auto [limit, grid] : {std::pair(0, 132U), {11, 10U}, {500, 132U}}) {
    options.smLimit = limit;
    launch();
    EXPECT_EQ(config.grid[0], grid);
  }
  options.smLimit = 1;
  EXPECT_ERROR(launch(), ARGUMENT, "clusters of 2 SMs, but may use only 1");
  options.smLimit = -1;
  EXPECT_ERROR(launch(), ARGUMENT, "the SM limit is -1");
}

TEST_F(LaunchTest, DependentLaunchIsOnlyForKernelsThatWait) {
  options.dependentLaunch = 1;
  launch();
  EXPECT_TRUE(driver.lastLaunch.dependent);

  std::string ptx = artifact["ptx"];
  artifact["ptx"] = ptx.substr(0, ptx.find("griddepcontrol")) + "}";
  launch();
  EXPECT_FALSE(driver.lastLaunch.dependent);
}

TEST_F(LaunchTest, ALongMatmulIsNoDependentLaunch) {
  options.dependentLaunch = 1;
  setRows(30'000);
  launch();
  EXPECT_TRUE(driver.lastLaunch.dependent);
  setRows(50'000);
  launch();
  EXPECT_FALSE(driver.lastLaunch.dependent);
}

TEST_F(LaunchTest, PicksLaunchesByTheirGuards) {
  json small = plan;
  small["when"] = {"le", {"size", 0, 0}, 16};
  small["schedule"] = "small";
  small["shared_bytes"] = 1000;
  plan["when"] = {"gt", {"size", 0, 0}, 16};
  artifact["launches"].push_back(small);

  Owned<Fp8gemmProgram> program = load();
  EXPECT_EQ(driver.loadedModules, 1);
  launch(program);
  EXPECT_EQ(config.sharedBytes, 200000U);
  EXPECT_EQ(getSchedules(), "tile = 128x128\n");
  setRows(16);
  launch(program);
  EXPECT_EQ(config.sharedBytes, 1000U);
  EXPECT_EQ(getSchedules(), "small\n");
  EXPECT_EQ(driver.launchCount, 2);
}

TEST_F(LaunchTest, RefusesImpossiblePlans) {
  plan["parameters"][kRowCount]["value"] = int64_t(1) << 31;
  EXPECT_ERROR(launch(), ARTIFACT, "passes 2147483648 as a 32-bit parameter");
  for (int64_t grid : {int64_t(-2), int64_t(3), int64_t(1) << 32}) {
    plan["grid"] = grid;
    EXPECT_ERROR(launch(), ARTIFACT, "cannot have a grid of");
  }
  artifact["workspace"]["zeroed_bytes"] = 1;
  EXPECT_ERROR(launch(), ARTIFACT, "a workspace of 0 bytes cannot start with");
}

TEST_F(LaunchTest, Workspace) {
  artifact["workspace"] = {{"bytes", {"mul", {"sms"}, 100}},
                           {"zeroed_bytes", 8}};
  options.smLimit = 10;
  size_t size = 0;
  size_t zeroedSize = 0;
  check(fp8gemmProgramGetWorkspaceSize(load().get(), arguments.data(),
                                       arguments.size(), &options, &size,
                                       &zeroedSize));
  EXPECT_EQ(size, 1000U);
  EXPECT_EQ(zeroedSize, 8U);

  options.workspaceSize = size;
  EXPECT_ERROR(launch(), ARGUMENT, "has 0 bytes, but this launch needs 1000");
  alignas(256) std::array<char, 1024> memory{};
  options.workspace = &memory[8];
  EXPECT_ERROR(launch(), ARGUMENT, "must be aligned to 16 bytes");
  options.workspace = memory.data();
  EXPECT_ERROR(launch(), ARGUMENT, "the workspace is in host memory");
  mock::registerMemory(memory.data(), size, mock::Memory::Device, 0);
  launch();
  EXPECT_EQ(getParameter<void *>(kWorkspacePointer), memory.data());
  options.workspaceSize = size - 1;
  EXPECT_ERROR(launch(), ARGUMENT, "has 999 bytes");
}

TEST_F(LaunchTest, TwoCountersStayTwo) {
  artifact["version"] = 2;
  artifact["workspace"] = {{"bytes", 8}, {"zeroed_bytes", 8}};
  plan["parameters"][kScalesPointer] = {{"kind", "workspace"}, {"offset", 4}};
  Owned<Fp8gemmProgram> program = load();
  launch(program);
  auto *first = getParameter<int32_t *>(kWorkspacePointer);
  EXPECT_EQ(getParameter<int32_t *>(kScalesPointer), first + 1);
  EXPECT_EQ(first[1], 0);

  artifact["workspace"] = {{"bytes", 7}, {"zeroed_bytes", 7}};
  EXPECT_ERROR(launch(), ARTIFACT,
               "has a counter at offset 4 of a workspace of 7 bytes");
}

TEST_F(LaunchTest, LendsAWorkspaceToEachStreamAndGraph) {
  artifact["workspace"] = {{"bytes", 4}, {"zeroed_bytes", 4}};
  Owned<Fp8gemmProgram> program = load();
  size_t size = 1;
  size_t zeroedSize = 1;
  check(fp8gemmProgramGetWorkspaceSize(program.get(), arguments.data(),
                                       arguments.size(), &options, &size,
                                       &zeroedSize));
  EXPECT_EQ(size + zeroedSize, 0U);

  std::set<int32_t *> seen;
  auto getsANewOne = [&] {
    launch(program);
    auto *counter = getParameter<int32_t *>(kWorkspacePointer);
    EXPECT_EQ(*counter, 0);
    return seen.insert(counter).second;
  };
  // More graphs than one slab serves.
  driver.capturing = true;
  for (driver.captureId = 0; driver.captureId < 5000; ++driver.captureId) {
    ASSERT_TRUE(getsANewOne());
    // One handle may serve two branches of a graph.
    ASSERT_TRUE(getsANewOne());
  }
  driver.capturing = false;
  for (uintptr_t stream :
       {uintptr_t(0), uintptr_t(64), cuda::kStreamPerThread}) {
    options.stream = reinterpret_cast<void *>(stream);
    EXPECT_TRUE(getsANewOne());
    EXPECT_FALSE(getsANewOne());
    std::thread([&] {
      EXPECT_EQ(getsANewOne(), stream == cuda::kStreamPerThread);
    }).join();
  }
  EXPECT_EQ(driver.waits, 0);

  alignas(16) int32_t own = 0;
  mock::registerMemory(&own, sizeof(own), mock::Memory::Device, 0);
  options.workspace = &own;
  options.workspaceSize = sizeof(own);
  launch(program);
  EXPECT_EQ(getParameter<void *>(kWorkspacePointer), &own);
}

TEST_F(LaunchTest, NeitherAllocatesNorWaits) {
  artifact["version"] = 2;
  artifact["intermediates"] = json::parse(
      R"([{"name": "scales", "type": "f32", "sizes": [4], "strides": [1]}])");
  plan["parameters"][kScalesPointer]["argument"] = arguments.size();
  options.workspace = makeTensor(FP8GEMM_TYPE_F32, {4}).data;
  options.workspaceSize = 16;
  Owned<Fp8gemmProgram> program = load();
  size_t beforeLaunch = allocationCount;
  launch(program);
  EXPECT_EQ(allocationCount, beforeLaunch);
  EXPECT_EQ(driver.waits, 0);

  // The count does see the library: an error's message is on the heap.
  size_t beforeError = allocationCount;
  fp8gemmErrorDestroy(fp8gemmProgramLaunch(program.get(), nullptr, 0, nullptr));
  EXPECT_GT(allocationCount, beforeError);
}

TEST_F(LaunchTest, LoadsAndLaunchesUnderCapture) {
  driver.capturing = true;
  launch();
  EXPECT_EQ(driver.launchCount, 1);
}

TEST_F(LaunchTest, ThreadsShareAProgram) {
  Owned<Fp8gemmProgram> program = load();
  std::array<std::thread, 4> threads;
  for (std::thread &thread : threads)
    thread = std::thread([&] {
      for (int count = 0; count < 1000; ++count)
        launch(program);
      EXPECT_TRUE(mock::getContextStack().empty());
    });
  for (std::thread &thread : threads)
    thread.join();
  EXPECT_EQ(driver.launchCount, 4000);
}

} // namespace
} // namespace fp8gemm::test
