// Barriers, clusters, and what they make safe in shared memory.

#include "Harness.h"

#include <set>

namespace fp8gemm::emulator {
namespace {

const std::string kWriteOwnWord =
    "mad.lo.u32 a, tid, 4, base; st.shared.b32 [a], tid;";
const std::string kReadOtherWarp = "xor.b32 b, a, 128; ld.shared.b32 d, [b];";
const std::string kClusterSync =
    "barrier.cluster.arrive; barrier.cluster.wait;";

TEST(NamedBarrier, OrdersAnExchange) {
  expectThreads(kWriteOwnWord + "bar.sync 0;" + kReadOtherWarp, 128,
                [](unsigned tid) { return tid ^ 32; });
}

TEST(NamedBarrier, OrdersOnlyTheWarpsThatTakePart) {
  std::string syncPairs = "shr.u32 c, warp, 1; bar.sync c, 64;";
  expectThreads(kWriteOwnWord + syncPairs + kReadOtherWarp, 128,
                [](unsigned tid) { return tid ^ 32; });
  expectReport(kWriteOwnWord + syncPairs +
                   "xor.b32 b, a, 256; ld.shared.b32 d, [b];",
               128, "shared memory");
}

TEST(NamedBarrier, ArrivesWithoutWaiting) {
  expectThreads(kWriteOwnWord + "setp.eq.u32 p, warp, 0; @p bar.arrive 3, 64;" +
                    "@p exit; bar.sync 3, 64;" + kReadOtherWarp,
                64, [](unsigned tid) { return tid < 32 ? 0 : tid - 32; });
}

TEST(NamedBarrier, DoesNotWaitForWarpsThatExit) {
  expectThreads("setp.eq.u32 p, warp, 0; @p exit; bar.sync 0; mov.u32 d, 1;",
                96, [](unsigned tid) { return tid >= 32; });
}

TEST(NamedBarrier, ReportsDeadlock) {
  expectReport("bar.sync 2, 96;", 64,
               "warp 1 (bar.sync) waits on barrier 2, where 64 of 96 threads");
}

TEST(NamedBarrier, ReportsMisuse) {
  expectReport("bar.sync 16;", 32, "there is no barrier 16");
  expectReport("bar.sync 0, 48;", 64, "48 threads are not whole warps");
  expectReport("mad.lo.u32 a, warp, 32, 64; bar.sync 0, a;", 64,
               "this warp's thread count differs");
}

TEST(SharedMemory, ReportsRacesBetweenWarps) {
  std::string exchanged = kWriteOwnWord + "bar.sync 0;" + kReadOtherWarp;
  expectReport("st.shared.b32 [smem], tid;", 64,
               "overwritten while being written");
  // Which of the two accesses comes first is up to the seed.
  expectReport(exchanged + kWriteOwnWord, 64, "while being");
}

TEST(SharedMemory, TracksSingleBytes) {
  expectThreads("add.u32 a, base, warp; st.shared.b8 [a], warp; bar.sync 0;"
                "ld.shared.b32 d, [smem];",
                128, [](unsigned) { return 0x03020100; });
  expectReport("st.shared.b16 [smem], 1; ld.shared.b32 d, [smem];", 1,
               "read of unwritten shared memory: address 0x402");
}

TEST(SharedMemory, AtomicsDoNotRaceWithEachOther) {
  expectThreads(
      "setp.eq.u32 p, tid, 0; @p st.shared.b32 [smem], 0; bar.sync 0;"
      "red.shared.add.u32 [smem], 2; bar.sync 0; ld.shared.b32 d, [smem];",
      128, [](unsigned) { return 256; });
}

TEST(SharedMemory, EveryAtomicNeedsAnOrderWithOtherAccesses) {
  std::string clear = "setp.eq.u32 p, tid, 0; @p st.shared.b32 [smem], 0;";
  std::string add = "red.shared.add.u32 [smem], 1;";
  // Warp 0 knows of its own atomic, which may be the last, but not of warp 1's.
  expectReport(clear + "bar.sync 0;" + add + "@p ld.shared.b32 d, [smem];", 64,
               "while being");
  expectReport(clear + "bar.sync 0;" + add + "@p st.shared.b32 [smem], 0;", 64,
               "while being");
  // Nor does warp 0's atomic put warp 1's after the clearing.
  expectReport(clear + "atom.shared.add.u32 d, [smem], 1;", 64,
               "shared memory");
}

TEST(MBarrier, PollsSeePhasesEnd) {
  expectThreads(R"(
      mbarrier.init.shared.b64 [smem], 3;
      mbarrier.test_wait.parity.shared.b64 p, [smem], 1; @p or.b32 d, d, 1;
      mbarrier.arrive.shared.b64 x, [smem], 2;
      mbarrier.test_wait.shared.b64 p, [smem], x;        @p or.b32 d, d, 2;
      mbarrier.arrive.shared.b64 _, [smem];
      mbarrier.test_wait.shared.b64 p, [smem], x;        @p or.b32 d, d, 4;
      mbarrier.test_wait.parity.shared.b64 p, [smem], 1; @p or.b32 d, d, 8;)",
                1, [](unsigned) { return 5; });
}

TEST(MBarrier, ReportsMisuse) {
  std::string init = "mbarrier.init.shared.b64 [smem], 1;";
  std::string arrive = "mbarrier.arrive.shared.b64 _, [smem];";
  expectReport(arrive, 1, "uninitialised mbarrier");
  expectReport(init + "st.shared.b32 [smem+4], 0;" + arrive, 1,
               "uninitialised mbarrier");
  expectReport(init + "mbarrier.expect_tx.shared.b64 [smem], 16;" + arrive +
                   arrive,
               1, "mbarrier misuse: 1 more arrivals");
  expectReport("mbarrier.init.shared.b64 [smem], 0;", 1,
               "a count of 0 is out of range");
  expectReport(init + "mbarrier.expect_tx.shared.b64 [smem], 0x100000;", 1,
               "the byte count overflows");
}

const std::string kReadPeer = R"(
    mov.u32 c, %cluster_ctarank;
    st.shared.b32 [smem], c;)" +
                              kClusterSync + R"(
    xor.b32 c, c, 7;
    mapa.shared::cluster.u32 a, base, c;
    ld.shared::cluster.b32 d, [a];)";

TEST(Cluster, ReadsAPeersMemory) {
  expectThreads(
      kReadPeer + kClusterSync, 1, [](unsigned rank) { return rank ^ 7; },
      /*clusterSize=*/8);
}

TEST(Cluster, WritesAPeersMemoryByGenericAddress) {
  expectThreads(
      kClusterSync + R"(
      mov.u32 c, %cluster_ctarank;
      xor.b32 b, c, 1;
      cvta.shared.u64 x, smem;
      mapa.u64 y, x, b;
      st.b32 [y], c;)" +
          kClusterSync + "ld.b32 d, [x];",
      1, [](unsigned rank) { return rank ^ 1; }, /*clusterSize=*/2);
}

const std::string kSendRank = R"(
    mov.u32 c, %cluster_ctarank;
    mov.u32 base, smem;
    mbarrier.init.shared.b64 [base + 8], 1;)" +
                              kClusterSync + R"(
    xor.b32 b, c, 1;
    mapa.shared::cluster.u32 a, base, b;
    st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [a], c, [a + 8];
    mbarrier.arrive.expect_tx.shared.b64 _, [base + 8], 4;)";

TEST(Cluster, ReceivesAnAsynchronousStore) {
  expectThreads(
      kSendRank + R"(
    again: mbarrier.try_wait.parity.shared.b64 p, [base + 8], 0;
    @!p bra again;
    ld.shared.b32 d, [base];)" +
          kClusterSync,
      1, [](unsigned rank) { return rank ^ 1; }, /*clusterSize=*/2);
}

TEST(Cluster, ReportsAReadOfAnAsynchronousStoreInFlight) {
  expectReport(kSendRank + kClusterSync + "ld.shared.b32 d, [base];" +
                   kClusterSync,
               1, "read while being written", /*clusterSize=*/2);
}

TEST(Cluster, ReportsPeersThatAreNotThere) {
  expectReport(kReadPeer, 1, "access to an exited CTA", /*clusterSize=*/8);
  expectReport(kReadPeer, 1, "the cluster has no CTA of rank",
               /*clusterSize=*/2);
}

TEST(Cluster, ReportsMisuse) {
  expectReport("barrier.cluster.arrive; barrier.cluster.arrive;", 1,
               "a second cluster arrival with no wait between");
  expectReport("barrier.cluster.wait;", 1, "a cluster wait with no arrival");

  std::string findPeer = R"(
      mov.u32 c, %cluster_ctarank;
      xor.b32 c, c, 1;
      mapa.shared::cluster.u32 a, base, c;)";
  auto expectInPair = [&](const std::string &body, const std::string &text) {
    expectReport(findPeer + body, 1, text, /*clusterSize=*/2);
  };
  expectInPair("ld.shared.b32 d, [a];", "is not in this CTA's shared memory");
  expectInPair("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 "
               "[a], c, [base];",
               "the data and the mbarrier are in different CTAs");
  expectInPair("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::"
               "bytes [a], [out], 16, [base];",
               "its mbarrier is not in the CTA that it writes");
}

TEST(Cluster, ReportsDeadlock) {
  expectReport("setp.eq.u32 p, warp, 1; @p bar.sync 1, 64;" + kClusterSync, 64,
               "cluster barrier, where block 0, warp 1 has not arrived",
               /*clusterSize=*/2);
}

TEST(Scheduler, TheSeedDecidesTheOrderOfWarps) {
  std::string takeTicket = R"(
      setp.eq.u32 p, tid, 0;
      @p st.shared.b32 [smem], 0;
      bar.sync 0;
      atom.shared.add.u32 d, [smem], 1;)";
  std::set<Words> orders;
  for (uint64_t seed = 0; seed < kSeedCount; ++seed) {
    Words order = runThreads(takeTicket, 256, seed).values;
    EXPECT_EQ(runThreads(takeTicket, 256, seed).values, order);
    orders.insert(order);
  }
  EXPECT_GT(orders.size(), kSeedCount / 2);
}

} // namespace

} // namespace fp8gemm::emulator
