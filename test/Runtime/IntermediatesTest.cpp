// Plans whose kernels pass values to each other through the workspace.

#include "Fixture.h"

namespace fp8gemm::test {
namespace {

constexpr unsigned kFirstIntermediate = kD + 1;

struct IntermediatesTest : MockGpuTest {
  IntermediatesTest() {
    artifact["version"] = 2;
    artifact["launches"].clear();
    options.workspace = makeTensor(FP8GEMM_TYPE_F32, {}).data;
    options.workspaceSize = 1 << 30;
  }

  /// Adds a vector, and returns its position.
  unsigned addIntermediate(const json &bytes) {
    json &list = artifact["intermediates"];
    list.push_back({{"name", "intermediate " + std::to_string(list.size())},
                    {"type", "f8E4M3FN"},
                    {"sizes", json::array({bytes})},
                    {"strides", {1}}});
    return kD + list.size();
  }

  /// Adds a launch whose two pointers are to the tensors at these positions.
  json &addLaunch(unsigned first, unsigned second) {
    json launch = getSampleArtifact()["launches"][0];
    launch["parameters"][kScalesPointer]["argument"] = first;
    launch["parameters"][kScalesStride] = {{"kind", "pointer"},
                                           {"argument", second}};
    return artifact["launches"].emplace_back(launch);
  }

  /// Where a parameter of the last launch points, within the workspace.
  int64_t getOffset(size_t position) const {
    return getParameter<int64_t>(position) -
           reinterpret_cast<int64_t>(options.workspace);
  }

  /// The size, and the zeroed size.
  std::pair<size_t, size_t> getWorkspaceSize() const {
    std::pair<size_t, size_t> sizes;
    check(fp8gemmProgramGetWorkspaceSize(load().get(), arguments.data(),
                                         arguments.size(), &options,
                                         &sizes.first, &sizes.second));
    return sizes;
  }
};

TEST_F(IntermediatesTest, ThoseNotLiveTogetherShareMemory) {
  unsigned early = addIntermediate(1000), middle = addIntermediate(200),
           late = addIntermediate(900);
  addLaunch(kAScales, early);
  addLaunch(early, middle);
  addLaunch(middle, late);
  EXPECT_EQ(getWorkspaceSize().first, 1024U + 200);
  launch();
  EXPECT_EQ(getOffset(kScalesPointer), 1024);
  EXPECT_EQ(getOffset(kScalesStride), 0);

  // A later use keeps it live through the launches that do not name it.
  addLaunch(kAScales, early);
  EXPECT_EQ(getWorkspaceSize().first, 1024U + 1024 + 200);
  options.workspaceSize = 2247;
  EXPECT_ERROR(launch(), ARGUMENT, "this launch needs 2248");
}

TEST_F(IntermediatesTest, ASmallOneFillsAGap) {
  unsigned first = addIntermediate(1024), second = addIntermediate(512),
           third = addIntermediate(256);
  addLaunch(first, second);
  addLaunch(second, third);
  EXPECT_EQ(getWorkspaceSize().first, 1536U);
  launch();
  EXPECT_EQ(getOffset(kScalesStride), 0);
}

TEST_F(IntermediatesTest, OnlyRunningLaunchesTakeSpace) {
  unsigned rows = addIntermediate({"size", kA, 0});
  unsigned large = addIntermediate(1 << 20);
  addLaunch(rows, rows);
  addLaunch(large, rows)["when"] = {"gt", {"size", rows, 0}, 300};
  addLaunch(large, rows)["grid"] = 0;
  EXPECT_EQ(getWorkspaceSize().first, 300U);
  setRows(301);
  EXPECT_EQ(getWorkspaceSize().first, (1U << 20) + 301);
  setRows(0);
  EXPECT_EQ(getWorkspaceSize().first, 0U);
}

TEST_F(IntermediatesTest, TensorMapsAddressThem) {
  artifact["intermediates"] = json::parse(R"([{
    "name": "hidden", "type": "f8E4M3FN",
    "sizes": [["size", 0, 0], 512], "strides": [528, 1]}])");
  json &map = addLaunch(kAScales, kAScales)["parameters"][kMapOfA];
  map["argument"] = kFirstIntermediate;
  map["strides"][0] = {"stride", kFirstIntermediate, 0};
  EXPECT_EQ(getWorkspaceSize().first, 299U * 528 + 512);
  launch();
  auto encoded = getParameter<mock::TensorMap>(kMapOfA);
  EXPECT_EQ(encoded.address, reinterpret_cast<uint64_t>(options.workspace));
  EXPECT_EQ(encoded.strides[0], 528U);
}

TEST_F(IntermediatesTest, CountersAreLentIfTheyCanBe) {
  addLaunch(addIntermediate(100), kAScales);
  artifact["workspace"] = {{"bytes", 4}, {"zeroed_bytes", 4}};
  EXPECT_THAT(getWorkspaceSize(), testing::Pair(100, 0));
  // It keeps the device, whose counter is read below.
  Owned<Fp8gemmProgram> program = load();
  launch(program);
  EXPECT_EQ(getOffset(kScalesPointer), 0);
  ASSERT_NE(getOffset(kWorkspacePointer), 0);
  EXPECT_EQ(*getParameter<int32_t *>(kWorkspacePointer), 0);

  artifact["workspace"] = {{"bytes", 68}, {"zeroed_bytes", 68}};
  EXPECT_THAT(getWorkspaceSize(), testing::Pair(228, 68));
  launch();
  EXPECT_EQ(getOffset(kScalesPointer), 128);
  EXPECT_EQ(getOffset(kWorkspacePointer), 0);
}

TEST_F(IntermediatesTest, TheCallerDecidesOnlyOnTheFirstDependentLaunch) {
  auto isLastDependent = [&](bool option) {
    options.dependentLaunch = option;
    launch();
    return driver.lastLaunch.dependent;
  };
  addLaunch(kAScales, kAScales)["when"] = 0;
  addLaunch(kAScales, kAScales)["dependent"] = true;
  EXPECT_FALSE(isLastDependent(false));
  EXPECT_TRUE(isLastDependent(true));
  artifact["launches"][0]["when"] = 1;
  EXPECT_TRUE(isLastDependent(false));

  addLaunch(kAScales, kAScales);
  EXPECT_FALSE(isLastDependent(false));
  EXPECT_TRUE(isLastDependent(true));
  addIntermediate(1);
  EXPECT_FALSE(isLastDependent(true));
}

TEST_F(IntermediatesTest, APointerMayNeedAnAlignment) {
  json &pointer = addLaunch(kAScales, kAScales)["parameters"][kScalesPointer];
  pointer["alignment"] = 16;
  launch();
  arguments[kAScales].data = static_cast<char *>(arguments[kAScales].data) + 4;
  EXPECT_ERROR(launch(), ARGUMENT,
               "'a_scales' starts 4 bytes past a multiple of 16");
  pointer["alignment"] = 12;
  EXPECT_ERROR(load(), ARTIFACT, "alignment is 12, not a power of two");
}

TEST_F(IntermediatesTest, RefusesImpossibleOnes) {
  addLaunch(addIntermediate(-1), kAScales);
  EXPECT_ERROR(launch(), ARTIFACT, "'intermediate 0' has size -1 and stride 1");
  json &size = artifact["intermediates"][0]["sizes"][0];
  size = int64_t(1) << 60;
  EXPECT_ERROR(launch(), ARGUMENT, "'intermediate 0' larger than any memory");
  size = {"size", kFirstIntermediate, 0};
  EXPECT_ERROR(load(), ARTIFACT, "is 6, but must be from 0 to 5");
  size = 1;
  artifact["version"] = 1;
  EXPECT_ERROR(load(), ARTIFACT, "intermediates needs format version 2");
}

} // namespace
} // namespace fp8gemm::test
