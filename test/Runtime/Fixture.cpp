// The sample artifact, and the steps that most tests share.

#include "Fixture.h"

namespace fp8gemm::test {

json getSampleArtifact() {
  json artifact = json::parse(R"({
    "format": "fp8gemm-artifact", "version": 1, "name": "moe", "target": "sm_90a",
    "arguments": [
      {"name": "a", "type": "f8E4M3FN", "shape": [null, 512], "written": false},
      {"name": "a_scales", "type": "f32", "shape": [null, 4], "written": false},
      {"name": "b", "type": "f8E4M3FN", "shape": [4, 256, 512], "written": false},
      {"name": "b_scales", "type": "f32", "shape": [4, 2, 4], "written": false},
      {"name": "groups", "type": "i32", "shape": [null], "written": false},
      {"name": "d", "type": "bf16", "shape": [null, 256], "written": true}],
    "requirements": [
      {"check": ["eq", ["size", 0, 0], ["size", 5, 0]],
       "message": "a and d must have the same rows"}],
    "workspace": {"bytes": 0, "zeroed_bytes": 0},
    "launches": [{
      "when": 1, "kernel": "moe", "block": 384, "cluster": 2,
      "grid": ["mul", 2, ["min", ["div", ["sms"], 2],
                                 ["ceildiv", ["size", 0, 0], 128]]],
      "shared_bytes": 200000, "schedule": "tile = 128x128",
      "parameters": [
        {"kind": "tensor_map", "argument": 0, "offset": 0,
         "sizes": [["size", 0, 0], 512],
         "strides": [["stride", 0, 0], ["stride", 0, 1]],
         "box": [64, 128], "swizzle": 128},
        {"kind": "tensor_map", "argument": 2, "offset": 0,
         "sizes": [4, 256, 512],
         "strides": [["stride", 2, 0], ["stride", 2, 1], ["stride", 2, 2]],
         "box": [1, 128, 64], "swizzle": 64},
        {"kind": "tensor_map", "argument": 5,
         "offset": ["mul", -64, ["stride", 5, 0]],
         "sizes": [["add", ["size", 5, 0], 1], 64, 256],
         "strides": [["stride", 5, 0], ["stride", 5, 0], ["stride", 5, 1]],
         "box": [1, 64, 16], "swizzle": 0},
        {"kind": "pointer", "argument": 1},
        {"kind": "i32", "value": ["size", 0, 0]},
        {"kind": "i64", "value": ["stride", 1, 0]},
        {"kind": "workspace"}]}],
    "problem": {
      "a": 0, "a_scales": 1, "b": 2, "b_scales": 3, "groups": 4, "d": 5,
      "a_block": [1, 128], "b_block": [128, 128],
      "grouping": "offsets", "alignment": 1,
      "accumulate": false, "fast_accum": false, "zero_padding": false}})");
  artifact["ptx"] = R"(
    .visible .entry moe_other(.param .u32 x) { ret; }
    .visible .entry moe(
      .param .align 64 .b8 moe_param_0[128],
      .param .align 64 .b8 moe_param_1[128],
      .param .align 64 .b8 moe_param_2[128],
      .param .u64 .ptr .global .align 1 moe_param_3,
      .param .u32 moe_param_4,
      .param .u64 moe_param_5,
      .param .b64 moe_param_6
    ) { griddepcontrol.wait; ret; })";
  return artifact;
}

testing::AssertionResult throwsError(const std::function<void()> &statement,
                                     Fp8gemmErrorKind kind,
                                     const std::string &text) {
  try {
    statement();
  } catch (const runtime::Error &error) {
    if (error.getKind() == kind && std::strstr(error.what(), text.c_str()))
      return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "expected kind " << kind << ": " << text << "\nbut got kind "
           << error.getKind() << ": " << error.what();
  }
  return testing::AssertionFailure() << "expected the error: " << text;
}

MockGpuTest::MockGpuTest() {
  mock::reset();
  driver.parameterBytes = {128, 128, 128, 8, 4, 8, 8};
  arguments = {makeTensor(FP8GEMM_TYPE_F8E4M3FN, {300, 512}),
               makeTensor(FP8GEMM_TYPE_F32, {300, 4}),
               makeTensor(FP8GEMM_TYPE_F8E4M3FN, {4, 256, 512}),
               makeTensor(FP8GEMM_TYPE_F32, {4, 2, 4}),
               makeTensor(FP8GEMM_TYPE_I32, {4}),
               makeTensor(FP8GEMM_TYPE_BF16, {300, 256})};
}

Owned<Fp8gemmDevice> MockGpuTest::open(int ordinal) {
  return create<Fp8gemmDevice>(fp8gemmDeviceOpenCuda, ordinal);
}

Owned<Fp8gemmProgram> MockGpuTest::load(int ordinal) const {
  std::string text = artifact.dump();
  return create<Fp8gemmProgram>(fp8gemmProgramLoad, open(ordinal).get(),
                                text.data(), text.size());
}

void MockGpuTest::launch(const Owned<Fp8gemmProgram> &program) const {
  check(fp8gemmProgramLaunch(program.get(), arguments.data(), arguments.size(),
                             &options));
}

Fp8gemmTensor MockGpuTest::makeTensor(int32_t type,
                                      const std::vector<int64_t> &sizes) {
  // Above the addresses that a process can have, and well apart.
  constexpr uintptr_t kSpacing = uintptr_t(1) << 48;
  Fp8gemmTensor tensor{};
  tensor.data = reinterpret_cast<void *>(++tensorCount * kSpacing);
  mock::registerMemory(tensor.data, kSpacing, mock::Memory::Device, 0);
  tensor.type = type;
  tensor.rank = static_cast<int32_t>(sizes.size());
  int64_t stride = 1;
  for (int dim = tensor.rank - 1; dim >= 0; --dim) {
    tensor.sizes[dim] = sizes[dim];
    tensor.strides[dim] = stride;
    stride *= sizes[dim];
  }
  return tensor;
}

void MockGpuTest::setRows(int64_t rows) {
  for (size_t position : {kA, kAScales, kD})
    arguments[position].sizes[0] = rows;
}

} // namespace fp8gemm::test
