// Runs small PTX kernels on the emulator, for the tests.

#include "Harness.h"

#include <fstream>
#include <sstream>

namespace fp8gemm::emulator {

std::string readInput(const std::string &name) {
  std::ifstream file(FP8GEMM_TEST_INPUTS "/" + name);
  EXPECT_TRUE(file.is_open()) << name;
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void TestLaunch::addMap(const TensorMapSpec &spec) {
  addValue(createDevice({})->encodeTensorMap(spec));
}

std::string TestLaunch::run(const std::string &ptx) {
  std::vector<void *> pointers;
  pointers.reserve(parameters.size());
  for (runtime::TensorMap &parameter : parameters)
    pointers.push_back(&parameter);
  runtime::LaunchConfig config;
  config.gridSize = gridSize;
  config.blockSize = blockSize;
  config.parameters = pointers.data();
  config.parameterCount = pointers.size();
  config.ranges = ranges.data();
  config.rangeCount = ranges.size();

  Options options;
  options.seed = seed;
  options.strict = strict;
  try {
    createDevice(options)
        ->loadKernels(ptx, {{"test", sharedBytes}})
        .front()
        ->launch(config);
  } catch (const runtime::Error &error) {
    EXPECT_EQ(error.getKind(), FP8GEMM_ERROR_DEVICE);
    return error.what();
  }
  return "";
}

std::string makeKernel(const std::string &body,
                       const std::string &moreParameters,
                       const std::string &directives) {
  return R"(.version 8.6
    .target sm_90a
    .address_size 64
    .extern .shared .align 1024 .b8 smem[];
    .visible .entry test(.param .u64 out_param)" +
         moreParameters + ") " + directives + R"( {
    .reg .pred p, q;
    .reg .b16 h;
    .reg .b32 tid, lane, warp, base, a, b, c, d;
    .reg .b64 out, x, y;
    ld.param.u64 out, [out_param];
    mov.u32 tid, %tid.x;
    mov.u32 lane, %laneid;
    shr.u32 warp, tid, 5;
    mov.u32 base, smem;
    mov.u32 d, 0;
    )" + body +
         "\n}\n";
}

Outcome runThreads(const std::string &body, unsigned blockSize, uint64_t seed,
                   unsigned clusterSize) {
  Outcome outcome{Words(blockSize * clusterSize), ""};
  TestLaunch launch;
  launch.gridSize = clusterSize;
  launch.blockSize = blockSize;
  launch.seed = seed;
  launch.addValue(getAddress(outcome.values));
  launch.allow(outcome.values, /*writable=*/true);
  std::string storeResult = R"(
    mov.u32 a, %ctaid.x;
    mov.u32 b, %ntid.x;
    mad.lo.u32 a, a, b, tid;
    mad.wide.u32 x, a, 4, out;
    st.global.b32 [x], d;)";
  outcome.report = launch.run(
      makeKernel(body + storeResult, "",
                 ".reqnctapercluster " + std::to_string(clusterSize)));
  return outcome;
}

testing::AssertionResult mentions(const std::string &report,
                                  const std::string &text) {
  if (report.find(text) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "expected '" << text << "' in the report '" << report << "'";
}

void expectReport(const std::string &body, unsigned blockSize,
                  const std::string &text, unsigned clusterSize) {
  for (uint64_t seed = 0; seed < kSeedCount; ++seed)
    ASSERT_TRUE(
        mentions(runThreads(body, blockSize, seed, clusterSize).report, text))
        << body;
}

} // namespace fp8gemm::emulator
