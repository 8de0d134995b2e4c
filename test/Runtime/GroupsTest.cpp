// The checking mode finds nonsense in each grouping's metadata.

#include "Fixture.h"

namespace fp8gemm::test {
namespace {

struct GroupsTest : MockGpuTest {
  GroupsTest() { options.checkGroups = 1; }

  /// Reshapes arguments to suit `grouping`. Only the check is run, no kernel.
  void regroup(const char *grouping,
               const std::map<size_t, std::vector<int64_t>> &shapes = {}) {
    artifact["problem"]["grouping"] = grouping;
    artifact["launches"] = artifact["requirements"] = json::array();
    for (const auto &[position, shape] : shapes) {
      artifact["arguments"][position]["shape"] = shape;
      arguments[position] = makeTensor(arguments[position].type, shape);
    }
  }

  void launchWith(std::vector<int32_t> values, int64_t stride = 1) {
    Fp8gemmTensor &groups = arguments[kGroups];
    groups.data = values.data();
    groups.sizes[0] = static_cast<int64_t>(values.size()) / stride;
    groups.strides[0] = stride;
    mock::registerMemory(values.data(), 1, mock::Memory::Device, 0);
    launch();
  }
};

TEST_F(GroupsTest, Offsets) {
  EXPECT_NO_THROW(launchWith({0, 100, 100, 300}));
  EXPECT_ERROR(launchWith({100, 99, 200, 300}), ARGUMENT,
               "'groups' ends group 1 at row 99, before row 100");
  EXPECT_ERROR(launchWith({-1, 0, 0, 0}), ARGUMENT, "at row -1, before row 0");
  EXPECT_ERROR(launchWith({0, 0, 0, 301}), ARGUMENT, "there are only 300 rows");
}

TEST_F(GroupsTest, AlignedOffsets) {
  artifact["problem"]["alignment"] = 128;
  EXPECT_NO_THROW(launchWith({100, 100, 290, 384}));
  EXPECT_ERROR(launchWith({100, 100, 290, 385}), ARGUMENT, "only 300 rows");
}

TEST_F(GroupsTest, Contiguous) {
  regroup("contiguous");
  artifact["problem"]["alignment"] = 128;
  std::vector<int32_t> ids(300, -1);
  std::fill_n(ids.begin(), 100, 3);
  std::fill(ids.begin() + 256, ids.end(), 0);
  EXPECT_NO_THROW(launchWith(ids));
  ids[100] = 1;
  EXPECT_ERROR(launchWith(ids), ARGUMENT,
               "starts group 1 at row 100, which is not a multiple of 128");
  for (int32_t id : {4, -2}) {
    ids[0] = id;
    EXPECT_ERROR(launchWith(ids), ARGUMENT, "but there are 4 groups");
  }
}

TEST_F(GroupsTest, Masked) {
  regroup("masked",
          {{kA, {4, 32, 512}}, {kAScales, {4, 32, 4}}, {kD, {4, 32, 256}}});
  EXPECT_NO_THROW(launchWith({0, 32, 1, 7}));
  EXPECT_ERROR(launchWith({0, 33, 1, 7}), ARGUMENT,
               "gives group 1 a count of 33 rows, but counts must be from 0 "
               "to 32");
  EXPECT_ERROR(launchWith({0, 0, 0, -1}), ARGUMENT, "a count of -1");
}

TEST_F(GroupsTest, KGrouped) {
  regroup("k_grouped",
          {{kB, {256, 512}}, {kBScales, {2, 4}}, {kD, {4, 300, 256}}});
  EXPECT_NO_THROW(launchWith({128, 0, 384, 0}));
  EXPECT_ERROR(launchWith({128, 64, 0, 0}), ARGUMENT, "group 1 a K of 64");
  EXPECT_ERROR(launchWith({128, -128, 0, 0}), ARGUMENT, "a K of -128");
  EXPECT_ERROR(launchWith({128, 128, 384, 0}), ARGUMENT,
               "sums to 640, but the operands' K is only 512");
}

TEST_F(GroupsTest, FollowsTheStride) {
  EXPECT_NO_THROW(launchWith({1, -1, 2, -1, 3, -1, 4, -1}, 2));
  EXPECT_ERROR(launchWith({1, 1, 2, 2, 3, 3, 0, 4}, 2), ARGUMENT, "group 3");
}

TEST_F(GroupsTest, IsOffByDefault) {
  options.checkGroups = 0;
  launchWith({9, 8, 7, 6});
  EXPECT_EQ(driver.launchCount, 1);
}

TEST_F(GroupsTest, NeedsAProblemAndNoCapture) {
  driver.capturing = true;
  EXPECT_ERROR(launchWith({1, 2, 3, 4}), ARGUMENT,
               "check groups outside the CUDA graph");
  EXPECT_EQ(driver.waits, 0);
  artifact.erase("problem");
  EXPECT_ERROR(launchWith({1, 2, 3, 4}), ARGUMENT,
               "does not describe a problem");
}

} // namespace
} // namespace fp8gemm::test
