// WGMMA, against an H100's results and against a plain form of the model.

#include "Harness.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

namespace fp8gemm::emulator {
namespace {

constexpr unsigned kM = 64, kK = 128;
constexpr uint32_t kNan = 0x7fffffff;

struct Format {
  const char *name;
  int fractionBits;
  int minExponent;
};
constexpr Format kE4M3{"e4m3", 3, -6}, kE5M2{"e5m2", 2, -14};

/// D = A B^T + `initial`, by four chained WGMMAs.
struct Problem {
  explicit Problem(unsigned n) : n(n), a(kM * kK), b(n * kK) {}

  unsigned n;
  std::vector<uint8_t> a, b;
  Format aFormat = kE4M3, bFormat = kE4M3;
  unsigned swizzle = 128;
  uint32_t initial = 0;

  /// An operand lies in shared memory as panels of this many columns.
  unsigned getPanelWidth() const { return std::max(swizzle, 16U); }
};

uint64_t makeDescriptor(const Problem &problem, unsigned offset, unsigned rows,
                        unsigned k) {
  uint64_t width = problem.getPanelWidth();
  uint64_t start = offset + k / width * rows * width + k % width;
  uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
  return start / 16 | (rows * width / 16) << 16 | (8 * width / 16) << 32 |
         mode << 62;
}

std::string makeBody(const Problem &problem) {
  constexpr const char *kLoad = "@p "
                                "cp.async.bulk.tensor.3d.shared::cluster."
                                "global.mbarrier::complete_tx::bytes";
  unsigned count = problem.n / 2;
  std::ostringstream ptx;
  ptx << ".reg .b32 r<" << count << ">; .reg .b64 start;"
      << "setp.eq.u32 p, tid, 0; @p mbarrier.init.shared.b64 [smem], 1; "
         "bar.sync 0;"
      << "cvta.param.u64 x, map_a; cvta.param.u64 y, map_b;" << kLoad
      << "[smem+1024], [x, {0, 0, 0}], [smem];" << kLoad
      << "[smem+9216], [y, {0, 0, 0}], [smem];"
      << "@p mbarrier.arrive.expect_tx.shared.b64 _, [smem], "
      << (kM + problem.n) * kK << ";"
      << "WAIT: mbarrier.try_wait.parity.shared.b64 p, [smem], 0; @!p bra WAIT;"
      << "bfe.u32 a, base, 4, 14; cvt.u64.u32 start, a;";
  for (unsigned i = 0; i < count; ++i)
    ptx << "mov.b32 r" << i << ", " << problem.initial << ";";
  ptx << "wgmma.fence.sync.aligned;";
  for (unsigned k = 0; k < kK; k += 32) {
    ptx << "add.u64 x, start, " << makeDescriptor(problem, 1024, kM, k) << ";"
        << "add.u64 y, start, " << makeDescriptor(problem, 9216, problem.n, k)
        << ";"
        << "wgmma.mma_async.sync.aligned.m64n" << problem.n << "k32.f32."
        << problem.aFormat.name << "." << problem.bFormat.name << " {r0";
    for (unsigned i = 1; i < count; ++i)
      ptx << ", r" << i;
    ptx << "}, x, y, 1, 1, 1;";
  }
  ptx << "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      << "mad.wide.u32 x, tid, " << count * 4 << ", out;";
  for (unsigned i = 0; i < count; ++i)
    ptx << "st.global.b32 [x+" << i * 4 << "], r" << i << ";";
  return ptx.str();
}

/// The bits of D, row by row.
Words emulate(const Problem &problem) {
  Words registers(kM * problem.n);
  TestLaunch launch;
  launch.blockSize = 128;
  launch.sharedBytes = 9216 + problem.n * kK;
  launch.addValue(getAddress(registers));
  launch.allow(registers, /*writable=*/true);
  for (const std::vector<uint8_t> *operand : {&problem.a, &problem.b}) {
    unsigned width = problem.getPanelWidth(), rows = operand->size() / kK;
    launch.addMap({TensorMapSpec::ElementType::U8,
                   3,
                   getAddress(*operand),
                   {width, rows, kK / width},
                   {kK, width},
                   {width, rows, kK / width},
                   problem.swizzle});
    launch.allow(*operand, /*writable=*/false);
  }
  EXPECT_EQ(launch.run(makeKernel(makeBody(problem),
                                  ", .param .align 64 .b8 map_a[128]"
                                  ", .param .align 64 .b8 map_b[128]")),
            "");

  Words d(registers.size());
  for (unsigned at = 0; at < registers.size(); ++at) {
    unsigned tid = at / (problem.n / 2), i = at % (problem.n / 2);
    unsigned row = tid / 32 * 16 + tid % 32 / 4 + i / 2 % 2 * 8;
    d[row * problem.n + i / 4 * 8 + tid % 4 * 2 + i % 2] = registers[at];
  }
  return d;
}

struct Term {
  double value;
  int exponent;
};

Term decode(uint8_t byte, Format format) {
  int field = (byte & 0x7f) >> format.fractionBits;
  int exponent = std::max(field, 1) - 1 + format.minExponent;
  double fraction =
      std::ldexp(byte % (1 << format.fractionBits), -format.fractionBits);
  double value = std::ldexp(fraction + (field != 0), exponent);
  if ((byte & 0x7f) == 0x7f || field == 31)
    value = fraction == 0 ? INFINITY : NAN;
  return {byte & 0x80 ? -value : value, exponent};
}

double truncate(double value, int exponent) {
  return std::ldexp(std::trunc(std::ldexp(value, 13 - exponent)),
                    exponent - 13);
}

int getExponent(double value) { return std::max(std::ilogb(value), -126); }

double addTerms(const std::vector<Term> &terms) {
  int largest = -126;
  for (Term term : terms)
    if (term.value != 0 && std::isfinite(term.value))
      largest = std::max(largest, term.exponent);
  double sum = 0;
  for (Term term : terms)
    sum += truncate(term.value, largest);
  return std::isfinite(sum) ? truncate(sum, getExponent(sum)) : sum;
}

Words computeByModel(const Problem &problem) {
  Words d(kM * problem.n);
  for (unsigned at = 0; at < d.size(); ++at) {
    float sum;
    std::memcpy(&sum, &problem.initial, sizeof(sum));
    for (unsigned first = 0; first < kK; first += 32) {
      std::vector<Term> terms{{sum, getExponent(sum)}};
      for (unsigned k = first; k < first + 32; ++k) {
        Term a = decode(problem.a[at / problem.n * kK + k], problem.aFormat);
        Term b = decode(problem.b[at % problem.n * kK + k], problem.bFormat);
        terms.push_back({a.value * b.value, a.exponent + b.exponent});
      }
      sum = addTerms(terms);
    }
    std::memcpy(&d[at], &sum, sizeof(sum));
    d[at] = std::isnan(sum) ? kNan : d[at];
  }
  return d;
}

/// Finite in both formats. The first row of each operand is zero.
Problem makeRandom(unsigned n) {
  Problem problem(n);
  std::mt19937 random(n);
  for (std::vector<uint8_t> *operand : {&problem.a, &problem.b})
    std::generate(operand->begin() + kK, operand->end(),
                  [&] { return random() % 0x7c | (random() & 0x80); });
  return problem;
}

TEST(Wgmma, EqualsAnH100BitForBit) {
  Words words;
  std::istringstream file(readInput("h100-wgmma.txt"));
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    for (uint32_t word; fields >> std::hex >> word;)
      words.push_back(word);
  }
  ASSERT_EQ(words.size(), 512U + 512 + 256);
  Problem problem(16);
  std::memcpy(problem.a.data(), &words[0], 16 * kK);
  std::memcpy(problem.b.data(), &words[512], 16 * kK);
  Words recorded(words.begin() + 1024, words.end());
  // The other rows of A are zero.
  recorded.resize(kM * problem.n);
  EXPECT_EQ(emulate(problem), recorded);
  EXPECT_EQ(computeByModel(problem), recorded);
}

TEST(Wgmma, TakesEveryWidth) {
  Problem widest = makeRandom(256);
  Words all = computeByModel(widest);
  for (unsigned n = 8; n <= 256; n += 8) {
    Problem problem = widest;
    problem.n = n;
    problem.b.resize(n * kK);
    Words expected;
    for (auto row = all.begin(); row != all.end(); row += widest.n)
      expected.insert(expected.end(), row, row + n);
    ASSERT_EQ(emulate(problem), expected) << n;
  }
}

TEST(Wgmma, TakesEverySwizzle) {
  Problem problem = makeRandom(24);
  for (unsigned swizzle : {0, 32, 64, 128}) {
    problem.swizzle = swizzle;
    EXPECT_EQ(emulate(problem), computeByModel(problem)) << swizzle;
  }
}

TEST(Wgmma, TakesEveryPairOfFormatsWithInfinitiesAndNans) {
  Problem problem = makeRandom(16);
  problem.a[3 * kK + 5] = 0x7f;
  problem.a[4 * kK + 70] = 0x7c;
  problem.b[2 * kK + 9] = 0xfc;
  problem.b[6 * kK + 127] = 0xff;
  for (Format aFormat : {kE4M3, kE5M2}) {
    for (Format bFormat : {kE4M3, kE5M2}) {
      problem.aFormat = aFormat;
      problem.bFormat = bFormat;
      Words d = emulate(problem);
      EXPECT_EQ(d, computeByModel(problem)) << aFormat.name << bFormat.name;
      EXPECT_EQ(d[3 * problem.n], kNan) << "NaN times zero";
    }
  }
}

TEST(Wgmma, TakesAnyAccumulator) {
  Problem problem = makeRandom(8);
  // Subnormal, tiny, ordinary, the largest, infinite and NaN.
  for (uint32_t initial : {0x00012345U, 0x81234567U, 0x4a123456U, 0x7f7fffffU,
                           0xff800000U, 0xffc00001U}) {
    problem.initial = initial;
    EXPECT_EQ(emulate(problem), computeByModel(problem)) << initial;
  }
}

/// Fills a B of 8 rows, unswizzled, with the identity, and puts its descriptor
/// in `y`.
const std::string kMakeIdentity = R"(
    mad.lo.u32 a, tid, 2, base;
    st.shared.b16 [a], 0;
    bar.sync 0;
    mad.lo.u32 a, tid, 17, base;
    setp.lt.u32 p, tid, 8;
    @p st.shared.b8 [a], 0x38;
    fence.proxy.async;
    bar.sync 0;
    bfe.u32 a, base, 4, 14;
    or.b32 a, a, 0x80000;
    cvt.u64.u32 y, a;)";
/// Each thread's first register of A is 1, 2, 3 and 4, and the others are zero.
const std::string kMultiplyFromRegisters = R"(
    .reg .b32 first, zero;
    mov.b32 first, 0x48444038;
    mov.b32 zero, 0;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3
        {d, a, b, c}, {first, zero, zero, zero}, y, 0, -1, 1;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 0;)";

TEST(Wgmma, TakesAFromRegistersAndNegatesIt) {
  expectThreads(kMakeIdentity + kMultiplyFromRegisters +
                    "cvt.rni.s32.f32 d, d;",
                128, [](unsigned tid) { return tid % 2 == 0 ? -1 : -3; });
}

TEST(Wgmma, ReadsThreadsCopiesAfterTheReadersFence) {
  // Warp 0 fills B with zeros, half of them read from `out`.
  std::string copy = R"(
      setp.eq.u32 p, tid, 0;
      @p mbarrier.init.shared.b64 [smem+1024], 32;
      bar.sync 0;
      mad.lo.u32 a, lane, 16, base;
      setp.lt.u32 p, tid, 8;
      @p cp.async.cg.shared.global [a], [out], 16;
      @p cp.async.cg.shared.global [a+128], [out], 16, 0;
      setp.eq.u32 p, warp, 0;
      @p cp.async.mbarrier.arrive.noinc.shared.b64 [smem+1024];)";
  std::string wait = R"(
    WAIT: mbarrier.try_wait.parity.shared.b64 p, [smem+1024], 0;
      @!p bra WAIT;)";
  std::string fence = "fence.proxy.async;";
  std::string multiply =
      "bfe.u32 a, base, 4, 14; or.b32 a, a, 0x80000; cvt.u64.u32 y, a;" +
      kMultiplyFromRegisters + "cvt.rni.s32.f32 d, d;";
  expectThreads(copy + wait + fence + multiply, 128,
                [](unsigned) { return 0; });
  expectReport(copy + wait + multiply, 128, "missing proxy fence");
  expectReport(copy + fence + wait + multiply, 128, "missing proxy fence");
  expectReport(copy + "bar.sync 0;" + fence + multiply, 128,
               "read while being written");
}

TEST(Wgmma, ReportsBadOperands) {
  auto expectAfter = [](const std::string &change, const std::string &text) {
    expectReport(kMakeIdentity + change + kMultiplyFromRegisters, 128, text);
  };
  expectAfter("or.b64 y, y, 0x2000000000000;", "with a base offset");
  expectAfter("mad.wide.u32 y, lane, 1, y;", "differs between lanes");
  expectAfter("setp.eq.u32 p, lane, 9; @p exit;", "needs a whole warp");
}

TEST(Wgmma, ReportsAWarpThatStaysAway) {
  expectReport(kMakeIdentity + "setp.eq.u32 p, warp, 2; @p exit;" +
                   kMultiplyFromRegisters,
               128, "warp 2 of the same warpgroup issued 0");
}

} // namespace

} // namespace fp8gemm::emulator
