// Picks a GPU, makes sure that it is a Hopper, and shares its primary context.

#include "CudaContext.h"

#include "fp8gemm/Runtime/Messages.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fp8gemm::runtime::cuda {

/// In GB/s. It is rounded, so that cards of one kind agree.
static unsigned estimateBandwidth(double kilohertz, double busBits) {
  constexpr double kSustainedShare = 0.83, kStep = 100;
  double peak = 2 * kilohertz * busBits / 8 / 1e6;
  return static_cast<unsigned>(
      std::max(1.0, std::round(peak * kSustainedShare / kStep)) * kStep);
}

PrimaryContext::PrimaryContext(int ordinal)
    : driver(Driver::load()), ordinal(ordinal) {
  int count = 0;
  driver.check(driver.getDeviceCount(&count), "count the GPUs");
  if (ordinal < 0 || ordinal >= count)
    fail(FP8GEMM_ERROR_NO_DEVICE, "there is no GPU ", ordinal,
         ": the NVIDIA driver sees ", count);
  driver.check(driver.getDevice(&device, ordinal), "find the GPU");

  std::array<char, 256> text{};
  driver.check(driver.getDeviceName(text.data(), text.size() - 1, device),
               "name the GPU");
  name = text.data();

  // Code for sm_90a runs on no other chip, not even a later one.
  int major = getAttribute(kDeviceCapabilityMajor);
  int minor = getAttribute(kDeviceCapabilityMinor);
  if (major != 9 || minor != 0)
    fail(FP8GEMM_ERROR_NO_DEVICE, "GPU ", ordinal, " (", name,
         ") has compute capability ", major, ".", minor,
         ", but the kernels use WGMMA, which only Hopper (9.0) has");
  smCount = getAttribute(kDeviceSmCount);
  bandwidth = estimateBandwidth(getAttribute(kDeviceMemoryKilohertz),
                                getAttribute(kDeviceMemoryBusBits));

  driver.check(driver.retainPrimaryContext(&handle, device), "open the GPU");
}

PrimaryContext::~PrimaryContext() { driver.releasePrimaryContext(device); }

int PrimaryContext::getAttribute(int attribute) const {
  int value = 0;
  driver.check(driver.getDeviceAttribute(&value, attribute, device),
               "describe the GPU");
  return value;
}

unsigned PrimaryContext::getStreamSmCount(Stream stream) const {
  void *green = nullptr;
  Resource sms{};
  bool isGreen = driver.getGreenContext(stream, &green) == kSuccess && green &&
                 driver.getGreenResource(green, &sms, kResourceSms) == kSuccess;
  return isGreen ? sms.smCount : smCount;
}

bool PrimaryContext::isSiblingCurrent() const {
  Context current = nullptr;
  int owner = 0;
  driver.getCurrentContext(&current);
  return current && current != handle &&
         driver.getContextDevice(&owner) == kSuccess && owner == device;
}

PrimaryContext::Scope::Scope(const PrimaryContext &context) noexcept
    : driver(context.driver) {
  Context current = nullptr;
  driver.getCurrentContext(&current);
  if (current != context.handle)
    pushed = driver.pushContext(context.handle) == kSuccess;
}

PrimaryContext::Scope::~Scope() {
  Context popped = nullptr;
  if (pushed)
    driver.popContext(&popped);
}

} // namespace fp8gemm::runtime::cuda
