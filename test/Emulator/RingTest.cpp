// Plants each kind of fault in a working pipeline, and sees it named.

#include "Harness.h"

#include <algorithm>
#include <random>

namespace fp8gemm::emulator {
namespace {

class Ring : public testing::Test {
protected:
  static constexpr unsigned kM = 100, kN = 16, kK = 7 * 128 - 16;

  Ring() {
    // The E4M3 codes of 0 to 3. Their sums are small enough to be exact.
    constexpr uint8_t kCodes[] = {0x00, 0x38, 0x40, 0x44};
    // NOLINTNEXTLINE(bugprone-random-generator-seed): the data is to repeat.
    std::mt19937 random;
    std::vector<unsigned> values((kM + kN) * kK);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = random() % 4;
      (i < kM * kK ? a : b).push_back(kCodes[values[i]]);
    }
    for (unsigned m = 0; m < kM; ++m)
      for (unsigned n = 0; n < kN; ++n)
        for (unsigned k = 0; k < kK; ++k)
          expected[m * kN + n] +=
              values[m * kK + k] * values[(kM + n) * kK + k];

    using Element = TensorMapSpec::ElementType;
    launch.addMap(
        {Element::U8, 2, getAddress(a), {kK, kM}, {kK}, {128, 64}, 128});
    launch.addMap(
        {Element::U8, 2, getAddress(b), {kK, kN}, {kK}, {128, 8}, 128});
    launch.addMap(
        {Element::F32, 2, getAddress(d), {kN, kM}, {kN * 4}, {16, 64}, 0});
    launch.addValue(uint32_t{7});
    launch.allow(a, /*writable=*/false);
    launch.allow(b, /*writable=*/false);
    launch.allow(d, /*writable=*/true);
    launch.gridSize = 2;
    launch.blockSize = 256;
    launch.sharedBytes = 24616;
  }

  void replace(const std::string &from, const std::string &to) {
    size_t position = ptx.find(from);
    ASSERT_NE(position, std::string::npos) << from;
    ptx.replace(position, from.size(), to);
  }

  /// How a report names the first line that has `text`.
  std::string lineOf(const std::string &text) const {
    size_t position = ptx.find(text);
    EXPECT_NE(position, std::string::npos) << text;
    std::string before = ptx.substr(0, position);
    return "line " +
           std::to_string(std::count(before.begin(), before.end(), '\n') + 1);
  }

  void expectSuccess() {
    for (launch.seed = 0; launch.seed < kSeedCount; ++launch.seed) {
      std::fill(d.begin(), d.end(), -1);
      ASSERT_EQ(launch.run(ptx), "");
      ASSERT_EQ(d, expected);
    }
  }

  /// No fault may need a lucky seed to be found.
  void expectFault(const std::vector<std::string> &texts) {
    for (launch.seed = 0; launch.seed < kSeedCount; ++launch.seed) {
      std::string report = launch.run(ptx);
      for (const std::string &text : texts)
        ASSERT_TRUE(mentions(report, text)) << "seed " << launch.seed;
    }
  }

  std::string ptx = readInput("ring.ptx");
  std::vector<uint8_t> a, b;
  std::vector<float> d = std::vector<float>(kM * kN), expected = d;
  TestLaunch launch;
};

constexpr const char *kWait = "wgmma.wait_group.sync.aligned 0;";
constexpr const char *kRelease =
    "@p mbarrier.arrive.shared::cluster.b64 _, [empty];";
constexpr const char *kLastBarrier =
    "barrier.cluster.arrive; barrier.cluster.wait;";

TEST_F(Ring, ComputesTheProduct) { expectSuccess(); }

TEST_F(Ring, DeadlockFromMissingArrivals) {
  replace(kRelease, "");
  expectFault({"kernel test: deadlock",
               lineOf("ready, [full+16]") + ", block 1, warp 4",
               "mbarrier at 0x6410 for phase 0, which lacks 8 of 8 arrivals",
               lineOf("ready, [full]") + ", block 0, warp 3",
               "mbarrier at 0x6400 for phase 1"});
}

TEST_F(Ring, DeadlockFromWrongByteCount) {
  replace("[full], 10240", "[full], 10256");
  expectFault(
      {"deadlock", "phase 0, which lacks 0 of 1 arrivals and 16 bytes"});
}

TEST_F(Ring, RegisterPoolTooSmall) {
  replace("dec.sync.aligned.u32 40", "dec.sync.aligned.u32 120");
  expectFault(
      {"deadlock", lineOf("setmaxnreg.inc"), "waits for 232 registers"});
}

TEST_F(Ring, GlobalReadOutOfBounds) {
  --launch.ranges[0].size;
  expectFault({"out-of-bounds global access", "of range",
               "block 1, warp 4 (cp.async.bulk.tensor"});
}

TEST_F(Ring, GlobalWriteOutOfBounds) {
  --launch.ranges[2].size;
  expectFault({"out-of-bounds global access",
               lineOf("bulk_group") + ", block 1, warp 5"});
}

TEST_F(Ring, WriteToReadOnlyRange) {
  launch.ranges[2].writable = false;
  expectFault({"write to read-only memory", lineOf("bulk_group")});
}

TEST_F(Ring, SharedAccessOutOfBounds) {
  replace("[t+21024]", "[t+25120]");
  expectFault({"out-of-bounds shared access", lineOf("[t+25120]")});
}

TEST_F(Ring, MisalignedStore) {
  replace("[t+20480]", "[t+20484]");
  expectFault({"misaligned access", lineOf("[t+20484]")});
}

TEST_F(Ring, MisalignedBox) {
  replace("shl.b32 k, step, 7;", "mad.lo.u32 k, step, 128, 8;");
  expectFault({"misaligned access: a box starts 8 bytes into its row"});
}

TEST_F(Ring, ReadOfUnwrittenMemory) {
  replace("st.shared.v2.f32 [t+21024], {d6, d7};", "");
  expectFault({"read of unwritten shared memory", lineOf("bulk_group")});
}

TEST_F(Ring, SlotReleasedBeforeItsWgmmaIsDone) {
  replace(kWait, "");
  replace(kRelease, std::string(kRelease) + kWait);
  expectFault({"shared memory overwritten while being read",
               "after " + lineOf("wgmma.mma_async"), "warp 4 (cp.async.bulk"});
}

TEST_F(Ring, SlotReleasedOnlyToItsOwnProducer) {
  replace("[smem+24592], 8", "[smem+24592], 4");
  replace("[smem+24600], 8", "[smem+24600], 4");
  replace(kRelease, "setp.eq.u32 p, lane, rank;" + std::string(kRelease));
  expectFault(
      {"shared memory overwritten while being", ".multicast::cluster)"});
}

TEST_F(Ring, SlotReadBeforeAllOfItHasLanded) {
  // The barrier learns of B alone. A counts toward one that nobody waits on.
  replace("[full], 10240", "[full], 2048");
  replace("row}], [full];", "row}], [smem+24608];");
  expectFault({"shared memory read while being written",
               "at " + lineOf("wgmma.mma_async")});
}

TEST_F(Ring, AccumulatorReadBeforeItsWait) {
  replace(kWait, "wgmma.wait_group.sync.aligned 1; add.f32 t, d3, d3;");
  expectFault({"accumulator used before its wait: the WGMMA at " +
                   lineOf("wgmma.mma_async"),
               "at " + lineOf("add.f32")});
}

TEST_F(Ring, AccumulatorMayBeCopiedBeforeItsWait) {
  replace(kWait, "mov.b32 u, d3;" + std::string(kWait) + "mov.b32 d3, u;");
  expectSuccess();
}

TEST_F(Ring, CopyOfAccumulatorReadBeforeItsWait) {
  replace(kWait, "mov.b32 u, d3; add.f32 t, u, u;" + std::string(kWait));
  expectFault({"accumulator used before its wait"});
}

TEST_F(Ring, ArrivalAtExitedCta) {
  replace(kLastBarrier, "");
  expectFault({"access to an exited CTA", lineOf(kRelease)});
}

TEST_F(Ring, ExitWhileStoreIsReading) {
  replace("cp.async.bulk.wait_group.read 0;", "");
  expectFault({"exit with work in flight", lineOf("bulk_group")});
}

TEST_F(Ring, MissingProxyFence) {
  replace("fence.proxy.async.shared::cta;", "");
  expectFault({"missing proxy fence", "(st.shared.v2.f32)",
               "at " + lineOf("bulk_group")});
}

TEST_F(Ring, ProxyFenceBeforeTheWaitIsTooEarly) {
  replace("fence.proxy.async.shared::cta;", "");
  replace("@p bra STORE;", "fence.proxy.async; @p bra STORE;");
  expectFault({"missing proxy fence"});
}

TEST_F(Ring, ProxyFenceMayBeTheWriters) {
  replace("fence.proxy.async.shared::cta;", "");
  replace("bar.warp.sync -1;", "fence.proxy.async; bar.warp.sync -1;");
  expectSuccess();
}

TEST_F(Ring, BarriersUsedBeforeTheyAreKnownToExist) {
  replace("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;",
          "bar.sync 0;");
  expectFault({"uninitialised mbarrier"});
}

TEST_F(Ring, UnknownInstruction) {
  replace("bar.warp.sync -1;", "pmevent 1;");
  expectFault({"unknown instruction: pmevent", lineOf("pmevent")});
}

} // namespace

} // namespace fp8gemm::emulator
