// Ctrl-C during a launch.

#include "Harness.h"

#include <atomic>
#include <csignal>
#include <thread>

namespace fp8gemm::emulator {
namespace {

std::atomic<int> handled = 0;
void handle(int) { ++handled; }

/// Raises SIGINT in a kernel that runs until it is told to stop.
std::string interruptLaunch() {
  Words flags(2);
  volatile uint32_t &started = flags[0], &stop = flags[1];
  TestLaunch launch;
  launch.addValue(getAddress(flags));
  launch.allow(flags, /*writable=*/true);
  std::thread user([&] {
    while (!started)
      std::this_thread::yield();
    std::raise(SIGINT);
    stop = 1;
  });
  std::string report = launch.run(makeKernel(R"(
    AGAIN: st.global.u32 [out], 1;
    ld.global.u32 a, [out+4];
    setp.eq.u32 p, a, 0;
    @p bra AGAIN;)"));
  user.join();
  return report;
}

TEST(Interrupt, EndsTheLaunchAndReachesTheProgramsHandler) {
  auto before = std::signal(SIGINT, handle);
  EXPECT_TRUE(mentions(interruptLaunch(), "interrupted by SIGINT"));
  EXPECT_EQ(handled, 1);
  EXPECT_EQ(runThreads("", 1).report, "");
  EXPECT_EQ(std::signal(SIGINT, before), &handle);
}

TEST(Interrupt, StaysIgnored) {
  auto before = std::signal(SIGINT, SIG_IGN);
  EXPECT_EQ(interruptLaunch(), "");
  EXPECT_EQ(std::signal(SIGINT, before), SIG_IGN);
}

} // namespace
} // namespace fp8gemm::emulator
