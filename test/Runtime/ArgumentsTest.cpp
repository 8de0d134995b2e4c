// Arguments as people really pass them: each is taken, or refused by name.

#include "Fixture.h"

namespace fp8gemm::test {
namespace {

struct ArgumentsTest : MockGpuTest {
  void shift(size_t position, int bytes) {
    arguments[position].data =
        static_cast<char *>(arguments[position].data) + bytes;
  }

  void expectRefusal(const char *message) {
    EXPECT_ERROR(launch(), ARGUMENT, message);
    EXPECT_EQ(driver.launchCount, 0);
  }
};

TEST_F(ArgumentsTest, Count) {
  arguments.pop_back();
  expectRefusal("'moe' takes 6 arguments (a, a_scales, b, b_scales, groups, "
                "d), but was given 5");
}

TEST_F(ArgumentsTest, Type) {
  arguments[kB].type = FP8GEMM_TYPE_F8E5M2;
  expectRefusal("argument 'b' has element type f8E5M2, but the program was "
                "compiled for f8E4M3FN");
  arguments[kB].type = 99;
  expectRefusal("'b' has element type 99, which is not an Fp8gemmElementType");
}

TEST_F(ArgumentsTest, Rank) {
  arguments[kB].rank = 9;
  expectRefusal("'b' has rank 9, but the program takes rank 3");
}

TEST_F(ArgumentsTest, Sizes) {
  arguments[kD].sizes[0] = 299;
  expectRefusal("a and d must have the same rows");
  arguments[kB].sizes[1] = 128;
  expectRefusal("'b' has size 128 in dimension 1, but the program was compiled "
                "for 256");
  setRows(-1);
  expectRefusal("'a' has the negative size -1 in dimension 0");
}

TEST_F(ArgumentsTest, ImpossibleStrides) {
  arguments[kAScales].strides[0] = -4;
  expectRefusal("'a_scales' has the negative stride -4 in dimension 0");
  for (int64_t stride : {int64_t(1) << 50, INT64_MAX}) {
    arguments[kAScales].strides[0] = stride;
    expectRefusal("'a_scales' spans more memory than can exist");
  }
}

TEST_F(ArgumentsTest, OnlyWrittenElementsMustBeDisjoint) {
  arguments[kAScales].strides[0] = 0;
  for (int64_t stride : {0, 1, 248}) {
    arguments[kD].strides[0] = stride;
    expectRefusal("'d' is written, but its elements overlap");
  }
  arguments[kD].strides[0] = 264;
  launch();
  EXPECT_EQ(getParameter<int64_t>(kScalesStride), 0);
}

TEST_F(ArgumentsTest, NullAndMisalignedPointers) {
  shift(kBScales, 2);
  expectRefusal("'b_scales' is not aligned to its 4-byte elements");
  arguments[kA].data = nullptr;
  expectRefusal("'a' is a null pointer");
}

TEST_F(ArgumentsTest, HostMemory) {
  std::array<int32_t, 4> ends{};
  arguments[kGroups].data = ends.data();
  expectRefusal("'groups' is in host memory, but the program runs on GPU 0");
  mock::registerMemory(ends.data(), sizeof(ends), mock::Memory::Pinned, 0);
  expectRefusal("'groups' is in host memory");
}

TEST_F(ArgumentsTest, AnotherGpusMemory) {
  mock::registerMemory(arguments[kB].data, 1, mock::Memory::Device, 1);
  expectRefusal("'b' is on GPU 1, but the program runs on GPU 0");
  mock::registerMemory(arguments[kB].data, 1, mock::Memory::Managed, 1);
  launch();
  EXPECT_EQ(driver.launchCount, 1);
}

TEST_F(ArgumentsTest, NoRowsNeedNoPointers) {
  setRows(0);
  for (size_t position : {kA, kAScales, kD}) {
    arguments[position].data = nullptr;
    arguments[position].strides[0] = arguments[position].strides[1] = 0;
  }
  launch();
  EXPECT_EQ(driver.launchCount, 0);

  plan["grid"] = 2;
  launch();
  using Bytes = std::array<uint8_t, 128>;
  EXPECT_EQ(getParameter<Bytes>(kMapOfA), Bytes{});
  EXPECT_EQ(getParameter<mock::TensorMap>(kMapOfB).rank, 3);
}

TEST_F(ArgumentsTest, OneRowTakesAnyStride) {
  setRows(1);
  for (int64_t stride : {int64_t(-7), int64_t(0), int64_t(3), INT64_MAX}) {
    arguments[kA].strides[0] = arguments[kD].strides[0] = stride;
    launch();
    EXPECT_EQ(getParameter<mock::TensorMap>(kMapOfA).strides[0], 512U);
    // This map uses the stride in dimensions whose size is not 1.
    EXPECT_THAT(getParameter<mock::TensorMap>(kMapOfD).strides,
                testing::ElementsAre(512, 512, 0, 0));
  }
}

TEST_F(ArgumentsTest, AMapDimensionOfSizeOneTakesAnyStride) {
  plan["parameters"][kMapOfB]["sizes"] = {1, 256, 1};
  plan["parameters"][kMapOfB]["strides"] = {3, 512, 5};
  launch();
  EXPECT_THAT(getParameter<mock::TensorMap>(kMapOfB).strides,
              testing::ElementsAre(512, 16, 0, 0));
}

TEST_F(ArgumentsTest, TmaStrides) {
  arguments[kD].strides[0] = 257;
  expectRefusal("'d' has a stride of 514 bytes, but TMA needs a multiple of "
                "16; pad the stride to 264 elements");
  arguments[kB].strides[0] = int64_t(1) << 40;
  expectRefusal("'b' has a stride of 1099511627776 elements, but TMA takes");
  arguments[kA].strides[0] = 1;
  arguments[kA].strides[1] = 304;
  expectRefusal("'a' has an innermost stride of 304, but TMA needs 1");
}

TEST_F(ArgumentsTest, TmaBase) {
  shift(kA, 24);
  expectRefusal("'a' starts 8 bytes past a multiple of 16");
}

TEST_F(ArgumentsTest, SizesBeyondTheKernel) {
  setRows(int64_t(1) << 31);
  expectRefusal("'a' is too large: its sizes or strides give the kernel the "
                "value 2147483648, which does not fit in 32 bits");
  setRows(int64_t(1) << 33);
  expectRefusal("'a' needs a tensor map of size 8589934592");
}

TEST_F(ArgumentsTest, TensorsBeyondFourGigabytes) {
  setRows(20'000'000);
  arguments[kB].strides[0] = int64_t(1) << 33;
  launch();
  EXPECT_EQ(getParameter<mock::TensorMap>(kMapOfA).sizes[1], 20'000'000U);
  EXPECT_EQ(getParameter<mock::TensorMap>(kMapOfB).strides[1], uint64_t(1)
                                                                   << 33);
}

} // namespace
} // namespace fp8gemm::test
