// .npy files, whole and damaged.

#include "Data/Npy.h"
#include "fp8gemm/Runtime/Error.h"

#include <gmock/gmock.h>

#include <cmath>

namespace fp8gemm::tools {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string makeFile(const std::string &descr, const std::string &shape,
                     const std::string &data, bool fortranOrder = false) {
  std::string header = "{'descr': '" + descr + "', 'fortran_order': " +
                       (fortranOrder ? "True" : "False") + ", 'shape': (" +
                       shape + "), }\n";
  return std::string("\x93NUMPY\1\0", 8) + char(header.size()) + '\0' + header +
         data;
}

HostTensor read(const std::string &file, int32_t type = FP8GEMM_TYPE_F8E4M3FN) {
  HostTensor tensor(type, {2, 3});
  NpyArray("x.npy", file).copyTo(tensor);
  return tensor;
}

TEST(NpyTest, ReadsBitsInEitherOrder) {
  EXPECT_EQ(read(makeFile("|u1", "2, 3", "abcdef")).getBits({0, 1, 0}), 'd');
  EXPECT_EQ(read(makeFile("|V1", "2, 3", "abcdef", true)).getBits({0, 1, 0}),
            'b');
}

TEST(NpyTest, ReadsBackWhatItWrote) {
  HostTensor tensor(FP8GEMM_TYPE_BF16, {2, 3});
  tensor.forEachIndex([&](Index at) { tensor.set(at, at.row - at.column); });
  std::string file = formatNpy(tensor);
  EXPECT_EQ((file.size() - 6 * sizeof(float)) % 64, 0U);
  EXPECT_EQ(read(file, FP8GEMM_TYPE_BF16).getStorage(), tensor.getStorage());
}

TEST(NpyTest, WritesIntegersAsTheirOwnType) {
  for (int32_t type : {FP8GEMM_TYPE_I32, FP8GEMM_TYPE_I64}) {
    // FP32 would round these.
    int64_t step = (int64_t(1) << (type == FP8GEMM_TYPE_I32 ? 25 : 40)) + 1;
    HostTensor tensor(type, {2, 3});
    tensor.forEachIndex(
        [&](Index at) { tensor.setInteger(at, (at.row - at.column) * step); });
    EXPECT_EQ(read(formatNpy(tensor), type).getStorage(), tensor.getStorage());
  }
}

TEST(NpyTest, SaysWhatIsWrong) {
  std::string good = makeFile("|u1", "2, 3", "abcdef");
  const std::pair<std::string, const char *> cases[] = {
      {"a text of some length", "x.npy is not a .npy file"},
      {good.substr(0, 30), "ends inside its header"},
      {good + "g",
       "has 7 bytes of data, which does not match its shape [2, 3]"},
      {std::string(good).replace(12, 1, "x"), "has no 'descr' in its header"},
      {makeFile("<f8", "2, 3", ""), "has dtype '<f8'; save it little-endian"},
      {makeFile(">f4", "2, 3", ""), "has dtype '>f4'"},
      {makeFile("|u1", "2, -3", ""), "has the invalid shape (2, -3)"},
      {makeFile("|u1", "99999999999999999999,", ""), "has the invalid shape"},
      {makeFile("|u1", "3, 2", "abcdef"), "but its argument needs [2, 3]"},
      {makeFile("|i1", "2, 3", "abcdef"),
       "f8E4M3FN takes 'u1' or 'f4'; save its values with astype('f4'), but "
       "if its integers are the bits of floats, view them as their own type"}};
  for (const auto &each : cases)
    EXPECT_THAT([&] { read(each.first); },
                ThrowsMessage<runtime::Error>(HasSubstr(each.second)));
}

TEST(NpyTest, KeepsTheFp8TypesApart) {
  auto file = [](const char *descr) {
    return makeFile(descr, "2, 3", "<<<<<<");
  };
  for (const char *descr : {"<f1", "|f1", "|u1", "|V1"})
    EXPECT_EQ(read(file(descr), FP8GEMM_TYPE_F8E5M2).get({}), 1);
  for (const char *descr : {"<V1", "|u1", "|V1"})
    EXPECT_EQ(read(file(descr)).get({}), 1.5);
  for (const char *descr : {"<f1", "|f1"})
    EXPECT_THAT([&] { read(file(descr)); },
                ThrowsMessage<runtime::Error>(HasSubstr("holds E5M2")));
  EXPECT_THAT(
      [&] { read(file("<V1"), FP8GEMM_TYPE_F8E5M2); },
      ThrowsMessage<runtime::Error>(HasSubstr("that is not float8_e5m2")));
}

TEST(NpyTest, RefusesValuesThatOverflow) {
  HostTensor values(FP8GEMM_TYPE_F32, {2, 3});
  values.forEachIndex([&](Index at) { values.set(at, 460); });
  values.set({0, 1, 1}, NAN);
  EXPECT_EQ(read(formatNpy(values)).get({}), 448);
  values.set({0, 1, 2}, -70000);
  for (int32_t type :
       {FP8GEMM_TYPE_F8E4M3FN, FP8GEMM_TYPE_F8E5M2, FP8GEMM_TYPE_F16})
    EXPECT_THAT(
        [&] { read(formatNpy(values), type); },
        ThrowsMessage<runtime::Error>(HasSubstr("has the value -70000")));
}

TEST(NpyTest, RefusesEveryTruncation) {
  std::string file = makeFile("|u1", "2, 3", "abcdef");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THROW(read(file.substr(0, size)), runtime::Error);
}

} // namespace
} // namespace fp8gemm::tools
