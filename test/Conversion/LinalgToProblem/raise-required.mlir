// RUN: fp8-opt %s --fp8gemm-raise=required --split-input-file --verify-diagnostics

func.func @weight_only(%a: tensor<4x16xbf16>, %b: tensor<16x4xf8E5M2>, %d: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{not raised: operand 0 is not FP8 data times scales: the search stopped at argument 0, of bf16}}
  %0 = linalg.matmul ins(%a, %b : tensor<4x16xbf16>, tensor<16x4xf8E5M2>) outs(%d : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

// A sum that reads each element once needs no tensor core.
func.func @dot(%x: tensor<16xf32>, %d: tensor<f32>) -> tensor<f32> {
  %0 = linalg.dot ins(%x, %x : tensor<16xf32>, tensor<16xf32>) outs(%d : tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
