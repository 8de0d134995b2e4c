// Divergence, and the instructions that span a warp.

#include "Harness.h"

namespace fp8gemm::emulator {
namespace {

TEST(Warp, LanesLoopApartAndReconverge) {
  expectThreads(R"(
      mov.u32 a, 0;
    LOOP:
      add.u32 a, a, 1;
      setp.le.u32 p, a, lane;
      @p bra LOOP;
      activemask.b32 b;
      xor.b32 d, a, b;)",
                32, [](unsigned lane) { return ~(lane + 1); });
}

TEST(Warp, ReconvergesWhenTheJoinPrecedesTheBranch) {
  expectThreads(R"(
      bra START;
    JOIN:
      activemask.b32 d;
      bra END;
    START:
      setp.lt.u32 p, lane, 5;
      @p bra JOIN;
      nanosleep.u32 1;
      bra JOIN;
    END:)",
                32, [](unsigned) { return ~0U; });
}

TEST(Warp, LanesMayWaitForOthersThatHavePassedTheJoin) {
  expectThreads(R"(
      setp.ne.u32 p, lane, 0;
      @!p mbarrier.init.shared.b64 [smem], 31;
      bar.warp.sync -1;
      @p bra JOIN;
    WAIT:
      mbarrier.try_wait.parity.shared.b64 q, [smem], 0;
      @!q bra WAIT;
      mov.u32 d, 1;
    JOIN:
      @p mbarrier.arrive.shared.b64 _, [smem];)",
                32, [](unsigned lane) { return lane == 0; });
}

TEST(Warp, IndexedBranch) {
  expectThreads(R"(
      rem.u32 a, lane, 3;
    TABLE: .branchtargets TWO, ONE, END;
      brx.idx a, TABLE;
    TWO: add.u32 d, d, 1;
    ONE: add.u32 d, d, 1;
    END:)",
                32, [](unsigned lane) { return 2 - lane % 3; });
}

TEST(Warp, ScopesHaveTheirOwnRegistersAndLabels) {
  expectThreads(R"(
      mov.u32 a, 1;
      { .reg .b32 a; mov.u32 a, 10; bra SKIP; trap; SKIP: add.u32 d, d, a; }
      { bra SKIP; trap; SKIP: add.u32 d, d, a; })",
                1, [](unsigned) { return 11; });
}

TEST(Warp, SeesAGridOfOneRow) {
  expectThreads("mov.u32 a, %ctaid.y; mov.u32 b, %nctaid.y; sub.u32 d, b, a;",
                1, [](unsigned) { return 1; });
}

TEST(Warp, MatchesEqualValues) {
  expectThreads("and.b32 d, lane, 3; match.any.sync.b32 d, d, -1;", 64,
                [](unsigned tid) { return 0x11111111U << tid % 4; });
  expectThreads("setp.lt.u32 p, lane, 8; shr.u32 a, lane, 4;"
                "@p match.any.sync.b32 d, a, 0xff;",
                32, [](unsigned lane) { return lane < 8 ? 0xff : 0; });
}

TEST(Warp, Shuffles) {
  expectThreads("shfl.sync.idx.b32 d, tid, 3, 31, -1;", 64,
                [](unsigned tid) { return tid / 32 * 32 + 3; });
  expectThreads("shfl.sync.idx.b32 d, tid, 1, 0x181f, -1;", 32,
                [](unsigned lane) { return lane / 8 * 8 + 1; });
  expectThreads("mov.u32 d, tid; shfl.sync.bfly.b32 d, d, 5, 31, -1;", 32,
                [](unsigned lane) { return lane ^ 5; });
  expectThreads("shfl.sync.down.b32 d, tid, 2, 31, -1;", 32,
                [](unsigned lane) { return lane < 30 ? lane + 2 : lane; });
  expectThreads("shfl.sync.up.b32 d|p, tid, 2, 0, -1; @!p mov.u32 d, 99;", 32,
                [](unsigned lane) { return lane >= 2 ? lane - 2 : 99; });
}

TEST(Warp, Votes) {
  std::string firstThree = "setp.lt.u32 p, lane, 3;";
  expectThreads(firstThree + "vote.sync.ballot.b32 d, !p, -1;", 32,
                [](unsigned) { return ~7U; });
  expectThreads(firstThree + "vote.sync.any.pred q, p, -1; @q mov.u32 d, 1;",
                32, [](unsigned) { return 1; });
  expectThreads(firstThree + "vote.sync.all.pred q, p, -1; @q mov.u32 d, 1;",
                32, [](unsigned) { return 0; });
}

TEST(Warp, Reductions) {
  expectThreads("redux.sync.add.u32 d, lane, -1;", 32,
                [](unsigned) { return 496; });
  expectThreads("sub.s32 a, 3, lane; redux.sync.min.s32 d, a, -1;", 32,
                [](unsigned) { return -28; });
  expectThreads("setp.lt.u32 p, lane, 8; selp.b32 a, 0xff, -256, p;"
                "redux.sync.max.u32 d, lane, a;",
                32, [](unsigned lane) { return lane < 8 ? 7 : 31; });
}

TEST(Warp, ElectsOneOfTheLanesThatRemain) {
  expectThreads("setp.lt.u32 p, lane, 4; @p exit; elect.sync a|p, -1;"
                "selp.b32 d, a, 1, p;",
                32, [](unsigned lane) {
                  return lane < 4 ? 0 : lane == 4 ? 4 : 1;
                });
}

TEST(Warp, ReportsLanesMissingFromACollective) {
  expectReport("setp.lt.u32 p, lane, 16; @p bar.warp.sync -1;", 32,
               "divergent collective: lanes 0xffff0000");
  expectReport("vote.sync.ballot.b32 d, p, 2;", 1, "is not in its own mask");
  expectReport(R"(
      setp.lt.u32 p, lane, 16;
      @p bra OTHER;
      vote.sync.ballot.b32 d, p, -1;
      exit;
    OTHER:
      bar.warp.sync -1;)",
               32, "(bar.warp.sync) waits for lanes 0xffff0000");
}

TEST(Warp, ReportsTrapsAndEndlessLoops) {
  expectReport("setp.eq.u32 p, tid, 33; @p trap;", 64, "trap: in lanes 0x2");
  EXPECT_TRUE(
      mentions(runThreads("SPIN: bra SPIN;", 1).report, "endless loop"));
}

} // namespace

} // namespace fp8gemm::emulator
