// What the device accepts and refuses before any thread runs.

#include "Harness.h"

#include <functional>

namespace fp8gemm::emulator {
namespace {

TEST(Device, HasTheSmsThatItIsGiven) {
  EXPECT_EQ(createDevice({3, 0})->getSmCount(), 3U);
  EXPECT_THROW(createDevice({0, 0}), runtime::Error);
}

TEST(Device, AllocatesAlignedMemoryAndCopies) {
  std::unique_ptr<runtime::Device> device = createDevice({});
  void *memory = device->allocate(sizeof(uint32_t));
  EXPECT_EQ(reinterpret_cast<uint64_t>(memory) % 256, 0U);
  uint32_t in = 42, out = 0;
  device->copy(memory, &in, sizeof(in), nullptr);
  device->copy(&out, memory, sizeof(out), nullptr);
  device->deallocate(memory);
  EXPECT_EQ(out, in);
}

TEST(Device, ReportsALentWorkspaceThatIsNotLeftZero) {
  auto workspace = createDevice({})->lendWorkspace(nullptr);
  auto address = reinterpret_cast<uint64_t>(workspace.get());
  TestLaunch launch;
  launch.addValue(address);
  launch.ranges.push_back({address, 4, true});
  EXPECT_TRUE(mentions(launch.run(makeKernel("st.global.u32 [out], 1;")),
                       "did not leave its zeroed workspace zero"));
  EXPECT_EQ(launch.run(makeKernel("")), "");
}

std::string encodeChanged(const std::function<void(TensorMapSpec &)> &change) {
  TensorMapSpec spec{TensorMapSpec::ElementType::BF16,
                     2,
                     4096,
                     {100, 100},
                     {208},
                     {64, 8},
                     128};
  change(spec);
  try {
    createDevice({})->encodeTensorMap(spec);
  } catch (const runtime::Error &error) {
    return error.what();
  }
  return "";
}

TEST(Device, RefusesTheTensorMapsThatTheDriverDoes) {
  EXPECT_EQ(encodeChanged([](auto &) {}), "");
  EXPECT_TRUE(mentions(encodeChanged([](auto &s) { s.rank = 6; }), "rank 6"));
  EXPECT_TRUE(mentions(encodeChanged([](auto &s) { s.address += 8; }),
                       "address 0x1008"));
  EXPECT_TRUE(
      mentions(encodeChanged([](auto &s) { s.sizes[1] = 0; }), "size 0"));
  EXPECT_TRUE(mentions(encodeChanged([](auto &s) { s.outerStrides[0] = 200; }),
                       "stride 200"));
  EXPECT_TRUE(mentions(encodeChanged([](auto &s) { s.box[1] = 257; }),
                       "box extent 257"));
  EXPECT_TRUE(
      mentions(encodeChanged([](auto &s) { s.box[0] = 4; }), "row of 8 bytes"));
  EXPECT_TRUE(mentions(encodeChanged([](auto &s) { s.swizzleBytes = 64; }),
                       "wider than its swizzle"));
  EXPECT_TRUE(mentions(encodeChanged([](auto &s) { s.swizzleBytes = 256; }),
                       "swizzle 256"));
}

TEST(Device, RefusesTheLaunchesThatTheDriverDoes) {
  TestLaunch launch;
  launch.blockSize = 64;
  EXPECT_TRUE(
      mentions(launch.run(makeKernel("")), "takes 1 parameters, not 0"));
  launch.addValue(uint64_t{0});
  EXPECT_EQ(launch.run(makeKernel("")), "");
  EXPECT_TRUE(mentions(launch.run(makeKernel("", "", ".maxntid 32, 1, 1")),
                       "a block of 64 threads"));
  EXPECT_TRUE(mentions(launch.run(makeKernel("", "", ".reqnctapercluster 2")),
                       "a grid of 1"));
  EXPECT_TRUE(mentions(launch.run(makeKernel("", "", ".reqnctapercluster 9")),
                       "a cluster of 9"));
  EXPECT_TRUE(mentions(launch.run(makeKernel("", "", ".reqntid 32")),
                       "requires 32 threads"));
  launch.sharedBytes = 232448;
  EXPECT_EQ(launch.run(makeKernel("")), "");
  EXPECT_TRUE(mentions(launch.run(makeKernel(".shared .b32 word;")),
                       "bytes of shared memory exceed"));
}

TEST(Device, RefusesAGridThatWouldNeverEnd) {
  TestLaunch launch;
  launch.addValue(uint64_t{0});
  launch.gridSize = INT32_MAX;
  EXPECT_TRUE(mentions(launch.run(makeKernel("")), "too large to emulate"));
}

TEST(Device, LoadsOnlyTheEntryThatItIsAskedFor) {
  TestLaunch launch;
  std::string other = ".visible .entry other() { { pmevent 1; } }\n";
  EXPECT_EQ(launch.run(other + ".visible .entry test() { /* } */ ret; }"), "");
  EXPECT_TRUE(
      mentions(launch.run(other), "kernel test: the PTX has no such entry"));
}

TEST(Device, RunsPtxWithLineInformation) {
  Words out(4);
  TestLaunch launch;
  launch.blockSize = out.size();
  launch.addValue(getAddress(out));
  launch.allow(out, /*writable=*/true);
  EXPECT_EQ(launch.run(readInput("line-info.ptx")), "");
  EXPECT_EQ(out, (Words{0, 1, 3, 7}));
}

TEST(Device, NamesWhatItDoesNotKnow) {
  expectReport("add.cc.u32 d, 1, 2;", 1,
               "unknown instruction: add.cc.u32, because of .cc");
  expectReport("add.u32 d, 1;", 1, "unknown instruction: this form of add.u32");
  expectReport("add.u32 d, 1, 2, 3;", 1,
               "unknown instruction: this form of add.u32");
  expectReport("mov.u32 d, %clock;", 1, "unknown name: '%clock'");
  expectReport("bra NOWHERE;", 1, "unknown name: label 'NOWHERE'");
  expectReport("brx.idx d, NOWHERE;", 1, "branch table 'NOWHERE'");
  expectReport("TABLE: .branchtargets END; brx.idx 1, TABLE; END:", 1,
               "out-of-bounds branch: the table has no entry 1");
  expectReport("mov.f32 d, 1.5;", 1, "expected an integer, or a float in hex");
}

TEST(Device, RefusesTruncatedPtx) {
  std::string ptx = readInput("ring.ptx");
  for (size_t size = ptx.find("map_a"); size < ptx.rfind('}'); size += 7)
    ASSERT_TRUE(
        mentions(TestLaunch().run(ptx.substr(0, size)), "cannot parse line"));
}

} // namespace

} // namespace fp8gemm::emulator
