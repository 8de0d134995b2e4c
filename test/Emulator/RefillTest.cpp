// The proxy fence between an ordinary access and the TMA copy that follows it.

#include "Harness.h"

namespace fp8gemm::emulator {
namespace {

/// Warp 0 fills one buffer three times, and warp 1 sums what it holds.
constexpr const char *kBody = R"(
    setp.eq.u32 p, tid, 0;
    @p mbarrier.init.shared.b64 [smem+16], 1;
    @p mbarrier.init.shared.b64 [smem+24], 1;
    bar.sync 0;
    setp.ne.u32 p, lane, 0;
    @p ret;
    mov.u32 c, 0;
    setp.eq.u32 p, warp, 1;
    @p bra READ;
  FILL:
    and.b32 a, c, 1;
    xor.b32 a, a, 1;
    /*before wait*/
  WAIT_EMPTY:
    mbarrier.try_wait.parity.shared.b64 q, [smem+24], a;
    @!q bra WAIT_EMPTY;
    /*after wait*/
    mad.wide.u32 x, c, 16, out;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
        [smem], [x], 16, [smem+16];
    mbarrier.arrive.expect_tx.shared.b64 _, [smem+16], 16;
    add.u32 c, c, 1;
    setp.lt.u32 p, c, 3;
    @p bra FILL;
    ret;
  READ:
    and.b32 a, c, 1;
    mbarrier.try_wait.parity.shared.b64 q, [smem+16], a;
    @!q bra READ;
    /*before read*/
    ld.shared.u32 b, [smem];
    add.u32 d, d, b;
    /*before arrival*/
    mbarrier.arrive.shared.b64 _, [smem+24];
    /*after arrival*/
    add.u32 c, c, 1;
    setp.lt.u32 p, c, 3;
    @p bra READ;
    st.global.u32 [out+48], d;)";

constexpr const char *kFence = "fence.proxy.async.shared::cta;";

struct Refill : testing::Test {
  Refill() {
    launch.blockSize = 64;
    launch.addValue(getAddress(data));
    launch.allow(data, /*writable=*/true);
  }

  /// With `code` at the comment that says `place`.
  std::string run(const std::string &place, const std::string &code) {
    std::string body = kBody;
    data.back() = 0;
    return launch.run(makeKernel(body.insert(body.find("/*" + place), code)));
  }

  Words data = {1, 0, 0, 0, 20, 0, 0, 0, 300, 0, 0, 0, 0};
  TestLaunch launch;
};

TEST_F(Refill, FenceMayBeTheProducersOrTheReaders) {
  for (const char *place : {"after wait", "before arrival"})
    for (launch.seed = 0; launch.seed < kSeedCount; ++launch.seed) {
      ASSERT_EQ(run(place, kFence), "") << place;
      ASSERT_EQ(data.back(), 321U);
    }
}

TEST_F(Refill, FenceElsewhereDoesNotCount) {
  for (const char *place : {"before wait", "before read", "after arrival"})
    for (launch.seed = 0; launch.seed < kSeedCount; ++launch.seed) {
      std::string report = run(place, kFence);
      for (const char *text :
           {"missing proxy fence", "this write of address 0x400",
            "warp 1 (ld.shared.u32)", "warp 0 (cp.async.bulk"})
        ASSERT_TRUE(mentions(report, text)) << place;
    }
}

TEST_F(Refill, FenceForGlobalMemoryDoesNotCount) {
  EXPECT_TRUE(mentions(run("after wait", "fence.proxy.async.global;"),
                       "missing proxy fence"));
}

TEST_F(Refill, OrdinaryWriteNeedsTheFenceToo) {
  std::string store = "st.shared.u32 [smem+4], 0;";
  EXPECT_EQ(run("before arrival", store + kFence), "");
  std::string report = run("before arrival", kFence + store);
  EXPECT_TRUE(mentions(report, "missing proxy fence"));
  EXPECT_TRUE(mentions(report, "(st.shared.u32)"));
}

TEST_F(Refill, WarnsOnceUnlessStrict) {
  launch.strict = false;
  testing::internal::CaptureStderr();
  EXPECT_EQ(run("after wait", ""), "");
  std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_EQ(data.back(), 321U);
  EXPECT_TRUE(mentions(printed, "warning: kernel test: missing proxy fence"));
  EXPECT_EQ(printed.find("warning"), printed.rfind("warning"));
}

} // namespace
} // namespace fp8gemm::emulator
