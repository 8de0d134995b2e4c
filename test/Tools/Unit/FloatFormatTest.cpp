// The reference's number formats, against known values and against themselves.

#include "Data/FloatFormat.h"
#include "Data/Random.h"
#include "fp8gemm-c/Runtime.h"

#include <gtest/gtest.h>

#include <cstring>

namespace fp8gemm::tools {
namespace {

TEST(FloatFormatTest, KnownValues) {
  const FloatFormat &e4m3 = FloatFormat::get(FP8GEMM_TYPE_F8E4M3FN);
  EXPECT_EQ(e4m3.getMax(), 448);
  EXPECT_EQ(e4m3.decode(0x01), 0x1p-9);
  EXPECT_EQ(e4m3.decode(0xb8), -1);
  EXPECT_EQ(e4m3.round(464), 448);
  EXPECT_TRUE(std::isnan(e4m3.round(465)));

  const FloatFormat &e5m2 = FloatFormat::get(FP8GEMM_TYPE_F8E5M2);
  EXPECT_EQ(e5m2.getMax(), 57344);
  EXPECT_EQ(e5m2.decode(0x01), 0x1p-16);
  EXPECT_EQ(e5m2.decode(0xfc), -INFINITY);

  EXPECT_EQ(FloatFormat::get(FP8GEMM_TYPE_F16).getMax(), 65504);
  EXPECT_EQ(FloatFormat::get(FP8GEMM_TYPE_F16).round(1e300), INFINITY);
  EXPECT_EQ(FloatFormat::get(FP8GEMM_TYPE_BF16).encode(1), 0x3f80U);
  EXPECT_EQ(FloatFormat::get(FP8GEMM_TYPE_BF16).getRoundingError(3), 0x1p-7);
}

TEST(FloatFormatTest, EveryMidpointRoundsToEven) {
  for (int32_t type = FP8GEMM_TYPE_F8E4M3FN; type < FP8GEMM_TYPE_F32; ++type) {
    const FloatFormat &format = FloatFormat::get(type);
    for (uint32_t bits = 0; format.decode(bits) < format.getMax(); ++bits) {
      double middle = (format.decode(bits) + format.decode(bits + 1)) / 2;
      ASSERT_EQ(format.encode(std::nextafter(middle, 0)), bits);
      ASSERT_EQ(format.encode(middle), bits + bits % 2);
      ASSERT_EQ(format.encode(std::nextafter(middle, INFINITY)), bits + 1);
    }
  }
}

TEST(FloatFormatTest, F32IsTheMachines) {
  Random random(0);
  for (int trial = 0; trial < 10000; ++trial) {
    double value = std::ldexp(random.nextNormal() / 3.0,
                              static_cast<int>(random.nextInteger(-160, 120)));
    auto single = static_cast<float>(value);
    uint32_t bits = 0;
    std::memcpy(&bits, &single, sizeof(bits));
    ASSERT_EQ(FloatFormat::get(FP8GEMM_TYPE_F32).encode(value), bits);
    ASSERT_EQ(FloatFormat::get(FP8GEMM_TYPE_F32).decode(bits), single);
  }
}

} // namespace
} // namespace fp8gemm::tools
