// What the arithmetic, logic and conversion instructions compute.

#include "Harness.h"

#include <cfenv>

namespace fp8gemm::emulator {
namespace {

struct Case {
  const char *body;
  uint32_t d;
};

void expectCases(std::initializer_list<Case> cases) {
  for (Case c : cases) {
    Outcome outcome = runThreads(c.body, 1);
    EXPECT_EQ(outcome.report, "") << c.body;
    EXPECT_EQ(outcome.values[0], c.d) << c.body;
  }
}

// clang-format off
TEST(Arithmetic, Integers) {
  expectCases({
      {"add.s32 d, 0x7fffffff, 1;", 0x80000000},
      {"sub.s16 h, 1, 2; cvt.u32.u16 d, h;", 0xffff},
      {"neg.s32 d, 5;", -5U},
      {"abs.s32 d, -5;", 5},
      {"mul.lo.s32 d, -3, 5;", -15U},
      {"mul.hi.s32 d, -3, 5;", -1U},
      {"mul.hi.u32 d, -3, 5;", 4},
      {"mul.hi.s64 x, -3, 5; cvt.u32.u64 d, x;", -1U},
      {"mul.hi.u64 x, -3, 5; cvt.u32.u64 d, x;", 4},
      {"mul.wide.s16 d, -2, 300;", -600U},
      {"mad.wide.u32 x, -1, 2, 2; mov.b64 {_, d}, x;", 2},
      {"div.s32 d, -7, 2;", -3U},
      {"div.u32 d, -7, 2;", 0x7ffffffc},
      {"rem.s32 d, -7, 2;", -1U},
      {"div.s64 x, 0x8000000000000000, -1; mov.b64 {_, d}, x;", 0x80000000},
      {"div.u32 d, 1, tid;", -1U},
      {"min.s32 d, -1, 1;", -1U},
      {"min.u32 d, -1, 1;", 1},
      {"max.s32 d, -1, 1;", 1},
      {"min.relu.s32 d, -1, 1;", 0}});
}

TEST(Arithmetic, Bits) {
  expectCases({
      {"not.b32 a, 0xf0; and.b32 a, a, 0xff; or.b32 a, a, 0x100; xor.b32 d, a, 1;", 0x10e},
      {"lop3.b32 d, 0xf0, 0xcc, 0xaa, 0x1e;", 0x1e},
      {"shl.b32 d, 1, 32;", 0},
      {"shr.s32 d, -8, 100;", -1U},
      {"shr.u32 d, -8, 28;", 15},
      {"shf.l.wrap.b32 d, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 d, 5, 7, 40;", 7},
      {"prmt.b32 d, 0x33221100, 0xf7665544, 0xf250U;", 0xff225500},
      {"bfe.u32 d, 0xabcd, 4, 8;", 0xbc},
      {"bfe.s32 d, 0xabcd, 4, 8;", 0xffffffbc},
      {"bfe.s32 d, 0x80000000, 28, 8;", -8U},
      {"bfi.b32 d, 0x1ff, 0xa000, 4, 8;", 0xaff0},
      {"clz.b32 d, 0;", 32},
      {"clz.b64 d, 1;", 63},
      {"bfind.u32 d, 0x50;", 6},
      {"popc.b32 d, -2;", 31},
      {"brev.b32 d, 3;", 0xc0000000},
      {"mov.b16 h, 0x1234; mov.b32 d, {h, 0x5678};", 0x56781234}});
}

TEST(Arithmetic, Comparisons) {
  expectCases({
      {"setp.lt.s32 p, -1, 0; selp.b32 d, 7, 9, p;", 7},
      {"setp.lt.u32 p, -1, 0; selp.b32 d, 7, 9, p;", 9},
      {"mov.pred p, -1; not.pred q, p; @q mov.b32 d, 1; @!q mov.b32 d, 2;", 2},
      {"setp.eq.f32 p, 0f00000000, 0f80000000; selp.b32 d, 1, 0, p;", 1},
      {"setp.ne.f32 p, 0f7fc00000, 0f00000000; selp.b32 d, 1, 0, p;", 0},
      {"setp.neu.f32 p, 0f7fc00000, 0f00000000; selp.b32 d, 1, 0, p;", 1},
      {"mov.b32 a, 0x3f80bf80; setp.gt.bf16x2 p|q, a, d; @q mov.b32 d, 1; @p mov.b32 d, 2;", 1}});
}

TEST(Arithmetic, Floats) {
  expectCases({
      {"add.rn.f32 d, 0f3f800000, 0f33800000;", 0x3f800000},
      {"sub.f32 d, 0f7f800000, 0f7f800000;", 0x7fffffff},
      {"mul.rn.f32 d, 0f00800000, 0f3f000000;", 0x00400000},
      {"mul.ftz.f32 d, 0f00800000, 0fbf000000;", 0x80000000},
      // The product is not rounded.
      {"fma.rn.f32 d, 0f3f800001, 0f3f800001, 0fbf800002;", 0x28800000},
      // The product is a tie, which an addend far below a double's reach breaks.
      {"fma.rn.f32 d, 0f3f800800, 0f3f800800, 0f0d800000;", 0x3f801001},
      {"div.rn.f32 d, 0f3f800000, 0f40400000;", 0x3eaaaaab},
      {"sqrt.rn.f32 d, 0f40000000;", 0x3fb504f3},
      {"ex2.approx.ftz.f32 d, 0f40400000;", 0x41000000},
      {"rcp.approx.ftz.f32 d, 0f40800000;", 0x3e800000},
      {"max.f32 d, 0f7fc00000, 0fbf800000;", 0xbf800000},
      {"max.NaN.f32 d, 0fbf800000, 0f7fc00000;", 0x7fffffff},
      {"min.f32 d, 0f00000000, 0f80000000;", 0x80000000},
      {"neg.f32 a, 0f3f800000; abs.f32 b, a; copysign.f32 d, a, b;", 0xbf800000},
      {"mov.b32 a, 0x3f804000; add.rn.bf16x2 d, a, a;", 0x40004080},
      {"mov.b32 a, 0x7bff4000; fma.rn.f16x2 d, a, a, a;", 0x7c004600}});
}

TEST(Arithmetic, IntegerConversions) {
  expectCases({
      {"mov.b32 a, 0x180; cvt.s32.s8 d, a;", -128U},
      {"mov.b32 a, -2; cvt.s64.s32 x, a; mov.b64 {_, d}, x;", -1U},
      {"mov.b32 a, -2; cvt.u64.u32 x, a; mov.b64 {_, d}, x;", 0},
      {"cvt.sat.s8.s32 d, -300;", -128U},
      {"cvt.sat.u8.s32 d, 300;", 255},
      {"cvt.rn.f32.s32 d, -16777217;", 0xcb800000},
      {"cvt.rn.f32.u64 d, 0x8000008000000001;", 0x5f000001},
      {"cvt.rzi.s32.f32 d, 0fc0200000;", -2U},
      {"cvt.rmi.s32.f32 d, 0fc0200000;", -3U},
      {"cvt.rni.u32.f32 d, 0fc0200000;", 0},
      {"cvt.rni.s32.f32 d, 0f7f800000;", 0x7fffffff},
      {"cvt.rni.s32.f32 d, 0f7fc00000;", 0}});
}

TEST(Arithmetic, FloatConversions) {
  expectCases({
      {"cvt.rni.f32.f32 d, 0f40200000;", 0x40000000},
      {"cvt.sat.f32.f32 d, 0f40200000;", 0x3f800000},
      {"cvt.rn.bf16x2.f32 d, 0f3f808000, 0f3f818000;", 0x3f803f82},
      {"cvt.rn.bf16x2.f32 d, 0fffc00000, 0f7f7fffff;", 0x7fff7f80},
      {"cvt.rz.bf16x2.f32 d, 0f3f81ffff, 0f7f7fffff;", 0x3f817f7f},
      {"cvt.rn.f16x2.f32 d, 0f477ff000, 0f33000001;", 0x7c000001},
      {"cvt.rn.relu.f16x2.f32 d, 0fbf800000, 0f3f800000;", 0x00003c00},
      {"mov.b16 h, 0x8001; cvt.f32.f16 d, h;", 0xb3800000},
      {"mov.b16 h, 0xc049; cvt.f32.bf16 d, h;", 0xc0490000},
      {"cvt.rn.satfinite.e4m3x2.f32 h, 0f7f800000, 0fbb000000; cvt.u32.u16 d, h;", 0x7e81},
      {"cvt.rn.satfinite.e5m2x2.f32 h, 0f7fc00000, 0f49000000; cvt.u32.u16 d, h;", 0x7f7b},
      {"mov.b16 h, 0x7e7f; cvt.rn.f16x2.e4m3x2 d, h;", 0x5f007fff}});
}
// clang-format on

TEST(Arithmetic, IgnoresTheHostsRoundingMode) {
  std::fesetround(FE_UPWARD);
  expectCases({{"add.rn.f32 d, 0f3f800000, 0f33800000;", 0x3f800000}});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

} // namespace

} // namespace fp8gemm::emulator
