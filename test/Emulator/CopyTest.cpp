// Loads, stores and asynchronous copies: what they move, and when.

#include "Harness.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fp8gemm::emulator {
namespace {

using Element = TensorMapSpec::ElementType;

TEST(Memory, LoadsExtendAndVectorsKeepOrder) {
  std::string fill = "st.shared.v4.b32 [smem], {0x80, 2, 3, 4};";
  expectThreads(fill + "ld.shared.s8 d, [smem];", 1,
                [](unsigned) { return -128; });
  expectThreads(fill + "ld.shared.v2.b32 {a, d}, [base+8];", 1,
                [](unsigned) { return 4; });
}

TEST(Memory, IgnoresTheUnusedBytesOfAWidenedLoad) {
  std::string widened = R"(
      st.shared.b32 [smem+4], 7;
      .pragma "used_bytes_mask 0xf0";
      ld.shared.v2.b32 {a, d}, [smem];)";
  expectThreads(widened, 1, [](unsigned) { return 7; });
  expectReport(widened + "ld.shared.v2.b32 {a, d}, [smem];", 1,
               "read of unwritten shared memory");
}

TEST(Memory, ReportsBadAddresses) {
  expectReport("ld.global.nc.b32 d, [out+-4];", 1,
               "out-of-bounds global access: 4 bytes at offset -4 of range 0");
  expectReport("ld.global.b32 d, [out+2];", 2, "misaligned access");
  expectReport("ld.shared.b32 d, [smem+4096];", 1,
               "out-of-bounds shared access");
  expectReport("ld.shared.b32 d, [d];", 1, "out-of-bounds shared access");
  expectReport("ld.param.b32 d, [out_param+8];", 1,
               "out-of-bounds parameter access");
  expectReport("st.param.b32 [out_param], d;", 1,
               "write to read-only memory: a kernel parameter");
}

/// Element `e` of matrix `i` is `256 * i + e`, counting along rows.
const std::string kMakeMatrices = R"(
    mad.lo.u32 a, lane, 0x20002, 0x10000;
    add.u32 b, a, 0x1000100;
    mad.lo.u32 c, lane, 16, base;)";
const std::string kReadSecondMatrix =
    "mad.lo.u32 a, lane, 4, base; ld.shared.b32 d, [a+128];";

TEST(Memory, StoresMatrices) {
  expectThreads(kMakeMatrices +
                    "stmatrix.sync.aligned.m8n8.x2.shared.b16 [c], {a, b};" +
                    kReadSecondMatrix,
                32, [](unsigned lane) { return 0x1010100 + lane * 0x20002; });
}

TEST(Memory, TransposesMatrices) {
  auto getTransposed = [](unsigned lane) {
    unsigned first = 256 + lane % 4 * 16 + lane / 4;
    return first | (first + 8) << 16;
  };
  expectThreads(
      kMakeMatrices +
          "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [c], {a, b};" +
          kReadSecondMatrix,
      32, getTransposed);
  expectThreads(
      kMakeMatrices +
          "stmatrix.sync.aligned.m8n8.x2.shared.b16 [c], {a, b};"
          "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {c, d}, [c];",
      32, getTransposed);
}

/// Each thread copies its number from global memory, or zero if it is odd.
const std::string kStartCopy = R"(
    mad.wide.u32 x, tid, 4, out;
    st.global.b32 [x], tid;
    mad.lo.u32 a, tid, 4, base;
    and.b32 b, tid, 1;
    mad.lo.s32 b, b, -4, 4;
    cp.async.ca.shared.global [a], [x], 4, b;)";
const std::string kReadCopy = "ld.shared.b32 d, [a];";
unsigned getCopied(unsigned tid) { return tid % 2 == 0 ? tid : 0; }

TEST(AsyncCopy, LandsByItsWait) {
  std::string committed = kStartCopy + "cp.async.commit_group;";
  expectThreads(committed + "cp.async.wait_group 0;" + kReadCopy, 32,
                getCopied);
  expectThreads(kStartCopy + "cp.async.wait_all;" + kReadCopy, 32, getCopied);
  expectReport(committed + "cp.async.wait_group 1;" + kReadCopy, 32,
               "read while being written");
}

TEST(AsyncCopy, ReportsReadingMoreThanItWrites) {
  expectReport("cp.async.ca.shared.global [base], [out], 4, 8;", 1,
               "it reads 8 bytes to write 4");
}

TEST(AsyncCopy, ArrivesForItsOwnThreadOnly) {
  auto arriveFrom = [](const std::string &lanes) {
    return "mbarrier.init.shared.b64 [smem+128], " + lanes + ";" + kStartCopy +
           "setp.lt.u32 p, lane, " + lanes + R"(;
        @p cp.async.mbarrier.arrive.noinc.shared.b64 [smem+128];
      WAIT:
        mbarrier.try_wait.parity.shared.b64 p, [smem+128], 0;
        @!p bra WAIT;)" +
           kReadCopy;
  };
  expectThreads(arriveFrom("32"), 32, getCopied);
  expectReport(arriveFrom("31"), 32, "read while being written");
}

/// One thread, a tensor map of `tensor`, and a plain buffer `out`.
class Tma : public testing::Test {
protected:
  Tma() { std::iota(tensor.begin(), tensor.end(), 1); }

  std::string run(const TensorMapSpec &spec, const std::string &body,
                  uint64_t seed = 0) {
    TestLaunch launch;
    launch.seed = seed;
    launch.addValue(getAddress(out));
    launch.addMap(spec);
    launch.allow(out, /*writable=*/true);
    launch.allow(tensor, /*writable=*/true);
    return launch.run(
        makeKernel("cvta.param.u64 y, map; prefetch.tensormap [y];" + body,
                   ", .param .align 64 .b8 map[128]"));
  }

  /// Loads 1024 bytes to the start of shared memory.
  static std::string load(const std::string &form, const std::string &source) {
    return R"(
        mbarrier.init.shared.b64 [smem+1024], 1;
        cp.async.bulk)" +
           form +
           ".shared::cluster.global.mbarrier::complete_tx::bytes [smem], " +
           source + R"(, [smem+1024];
        mbarrier.arrive.expect_tx.shared.b64 _, [smem+1024], 1024;
      WAIT:
        mbarrier.try_wait.parity.shared.b64 p, [smem+1024], 0;
        @!p bra WAIT;)";
  }

  const std::string finish =
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
  const std::string storeToOut =
      "cp.async.bulk.global.shared::cta.bulk_group [out], [smem], 1024;" +
      finish;
  Words tensor = Words(256), out = Words(256);
};

TEST_F(Tma, SwizzlesChunksByTheirLine) {
  for (unsigned span : {32, 64, 128}) {
    unsigned width = span / 4, height = 256 / width;
    TensorMapSpec spec{
        Element::F32,    2,   getAddress(tensor), {width, height}, {span},
        {width, height}, span};
    ASSERT_EQ(run(spec, load(".tensor.2d", "[y, {0, 0}]") + storeToOut), "");
    for (unsigned i = 0; i < 256; ++i) {
      unsigned line = i / 32, chunk = i % 32 / 4;
      unsigned moved = chunk ^ line % (span / 16);
      ASSERT_EQ(out[line * 32 + moved * 4 + i % 4], tensor[i]) << span;
    }
  }
}

TEST_F(Tma, LoadsZerosOutsideTheTensor) {
  TensorMapSpec spec{Element::F32, 3, getAddress(tensor), {7, 3, 2}, {32, 256},
                     {16, 4, 4},   0};
  ASSERT_EQ(run(spec, load(".tensor.3d", "[y, {-4, -1, 1}]") + storeToOut), "");
  Words expected(256);
  for (unsigned row = 0; row < 3; ++row)
    for (unsigned column = 0; column < 7; ++column)
      expected[(row + 1) * 16 + column + 4] = tensor[64 + row * 8 + column];
  EXPECT_EQ(out, expected);
}

TEST_F(Tma, ClipsAStoreWithStridesThatCancel) {
  // The box starts three rows short of the end of dimension 1, so only three
  // rows are stored. Dimension 2 moves them to row 5.
  TensorMapSpec spec{
      Element::F32, 3, getAddress(tensor) - 16 * 64, {16, 16, 64}, {64, 64},
      {16, 16, 1},  0};
  std::fill(out.begin(), out.end(), 999);
  Words expected = tensor;
  std::fill_n(&expected[5 * 16], 3 * 16, 999);
  ASSERT_EQ(run(spec, load("", "[out], 1024") +
                          "cp.async.bulk.tensor.3d.global.shared::cta.bulk_"
                          "group [y, {0, 13, 8}], [smem];" +
                          finish),
            "");
  EXPECT_EQ(tensor, expected);
}

TEST_F(Tma, FollowsAnEditedMapOnceItIsFenced) {
  // The map goes to the first aligned place in `out`.
  std::string edit =
      ".reg .b64 own; add.u64 own, out, 127; and.b64 own, own, -128;";
  for (unsigned at = 0; at < sizeof(runtime::TensorMap); at += 8)
    edit += "ld.b64 x, [y+" + std::to_string(at) + "]; st.global.b64 [own+" +
            std::to_string(at) + "], x;";
  edit += "tensormap.replace.tile.global_dim.global.b1024.b32 [own], 0, 3;"
          "tensormap.replace.tile.global_stride.global.b1024.b64 [own], 0, 16;";
  std::string release = "fence.proxy.tensormap::generic.release.gpu;";
  std::string acquire =
      "fence.proxy.tensormap::generic.acquire.gpu [own], 128;";
  std::string use = load(".tensor.2d", "[own, {0, 0}]") + storeToOut;
  TensorMapSpec spec{Element::F32, 2, getAddress(tensor), {16, 16}, {64},
                     {16, 16},     0};

  ASSERT_EQ(run(spec, edit + release + acquire + use), "");
  Words expected(256);
  for (unsigned row = 0; row < 16; ++row)
    for (unsigned column = 0; column < 3; ++column)
      expected[row * 16 + column] = tensor[row * 4 + column];
  EXPECT_EQ(out, expected);
  for (const std::string &fences : {release, acquire, acquire + release})
    EXPECT_NE(run(spec, edit + fences + use).find("missing fence"),
              std::string::npos);
}

TEST_F(Tma, AddsIntoTheTensor) {
  constexpr uint32_t kOne = 0x3f800000, kTwo = 0x40000000, kThree = 0x40400000;
  std::fill(tensor.begin(), tensor.end(), kOne);
  std::fill(out.begin(), out.end(), kTwo);
  TensorMapSpec spec{Element::F32, 1, getAddress(tensor), {255}, {}, {256}, 0};
  ASSERT_EQ(run(spec, load("", "[out], 1024") +
                          "cp.reduce.async.bulk.tensor.1d.global.shared::cta."
                          "add.tile.bulk_group [y, {0}], [smem];" +
                          finish),
            "");
  Words expected(255, kThree);
  expected.push_back(kOne);
  EXPECT_EQ(tensor, expected);
}

TEST_F(Tma, StoresLandInAnOrderThatTheSeedDecides) {
  TensorMapSpec spec{Element::F32, 1, getAddress(tensor), {256}, {}, {256}, 0};
  std::string storeTwice = load(".tensor.1d", "[y, {0}]") + R"(
      cp.async.bulk.global.shared::cta.bulk_group [out], [smem], 16;
      cp.async.bulk.global.shared::cta.bulk_group [out], [smem+16], 16;)" +
                           finish;
  std::set<uint32_t> winners;
  for (uint64_t seed = 0; seed < kSeedCount; ++seed) {
    ASSERT_EQ(run(spec, storeTwice, seed), "");
    winners.insert(out[0]);
  }
  EXPECT_EQ(winners, (std::set<uint32_t>{1, 5}));
}

TEST_F(Tma, ReportsMisuse) {
  TensorMapSpec spec{Element::F32, 1, getAddress(tensor), {256}, {}, {256}, 0};
  std::string store = load("", "[out], 1024") +
                      "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group ";
  EXPECT_TRUE(mentions(run(spec, load(".tensor.2d", "[y, {0, 0}]")),
                       "2 coordinates for a tensor map of rank 1"));
  EXPECT_TRUE(
      mentions(run(spec, store + "[y, {-4}], [smem];"), "negative coordinate"));
  EXPECT_TRUE(
      mentions(run(spec, store + "[y, {0}], [smem+16];"), "misaligned access"));
  EXPECT_TRUE(
      mentions(run(spec, store + "[y, {0}], [smem]; st.shared.b32 [smem], 0;"),
               "overwritten while being read"));
  EXPECT_TRUE(mentions(run(spec, load("", "[out], 8")),
                       "8 bytes are not a positive multiple of 16"));
  EXPECT_TRUE(mentions(
      run(spec, "mov.u64 y, " +
                    std::to_string((getAddress(tensor) + 63) / 64 * 64) + ";" +
                    load(".tensor.1d", "[y, {0}]")),
      "these bytes were not encoded by the emulator"));
}

TEST_F(Tma, ReportsWhatItCannotDoWithAMap) {
  uint64_t address = getAddress(tensor);
  EXPECT_TRUE(mentions(
      run({Element::F32, 3, address, {1, 1, 1}, {16, 16}, {256, 256, 256}, 0},
          load(".tensor.3d", "[y, {0, 0, 0}]")),
      "the box is larger than any shared memory"));
  EXPECT_TRUE(mentions(run({Element::F32, 1, address, {256}, {}, {8}, 64},
                           load(".tensor.1d", "[y, {0}]")),
                       "a box row that is narrower than its swizzle"));
  EXPECT_TRUE(mentions(run({Element::U8, 1, address, {256}, {}, {16}, 0},
                           "cp.reduce.async.bulk.tensor.1d.global.shared::cta."
                           "add.bulk_group [y, {0}], [smem];"),
                       "TMA cannot add bytes"));
}

} // namespace

} // namespace fp8gemm::emulator
