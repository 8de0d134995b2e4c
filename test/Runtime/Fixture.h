// A small artifact, and arguments for it on the mock driver's GPU.

#ifndef FP8GEMM_TEST_RUNTIME_FIXTURE_H
#define FP8GEMM_TEST_RUNTIME_FIXTURE_H

#include "MockCuda.h"
#include "common/Api.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cstring>

namespace fp8gemm::test {

using nlohmann::json;
using tools::check;
using tools::create;
using tools::createString;
using tools::Owned;

/// An offsets matmul: A is [?, 512], B is [4, 256, 512] and D is [?, 256].
json getSampleArtifact();

/// Positions among its arguments.
enum ArgumentPosition : uint8_t { kA, kAScales, kB, kBScales, kGroups, kD };
/// Positions among its kernel's parameters.
enum ParameterPosition : uint8_t {
  kMapOfA,
  kMapOfB,
  kMapOfD,
  kScalesPointer,
  kRowCount,
  kScalesStride,
  kWorkspacePointer
};

/// Expects `statement` to throw an error of kind FP8GEMM_ERROR_`kind` whose
/// message contains `text`.
#define EXPECT_ERROR(statement, kind, text)                                    \
  EXPECT_TRUE(::fp8gemm::test::throwsError([&] { statement; },                 \
                                           FP8GEMM_ERROR_##kind, text))

testing::AssertionResult throwsError(const std::function<void()> &statement,
                                     Fp8gemmErrorKind kind,
                                     const std::string &text);

class MockGpuTest : public testing::Test {
public:
  MockGpuTest();

  static Owned<Fp8gemmDevice> open(int ordinal = 0);
  Owned<Fp8gemmProgram> load(int ordinal = 0) const;
  void launch(const Owned<Fp8gemmProgram> &program) const;
  void launch() const { launch(load()); }

  /// Row-major, at an address that the mock takes for GPU 0's. Nothing backs
  /// it.
  Fp8gemmTensor makeTensor(int32_t type, const std::vector<int64_t> &sizes);
  /// Sets M in A, its scales and D.
  void setRows(int64_t rows);

  /// A parameter of the last launch.
  template <typename Value>
  Value getParameter(size_t position) const {
    Value value;
    std::memcpy(static_cast<void *>(&value),
                driver.lastLaunch.parameters[position].data(), sizeof(value));
    return value;
  }

  mock::State &driver = mock::getState();
  json artifact = getSampleArtifact();
  /// The artifact's one launch.
  json &plan = artifact["launches"][0];
  std::vector<Fp8gemmTensor> arguments;
  Fp8gemmLaunchOptions options{};

private:
  uintptr_t tensorCount = 0;
};

} // namespace fp8gemm::test

#endif // FP8GEMM_TEST_RUNTIME_FIXTURE_H
