// RUN: fp8-opt %s --fp8gemm-normalize | FileCheck %s --implicit-check-not=linalg

// CHECK-LABEL: @resource
//       CHECK: dense<{{\[}}[1.000000e+00, 8.000000e+00], [2.000000e+00, 1.600000e+01], [4.000000e+00, 3.200000e+01]]>
func.func @resource() -> tensor<3x2xf8E4M3FN> {
  %flat = arith.constant dense_resource<weight> : tensor<6xf8E4M3FN>
  %weight = tensor.expand_shape %flat [[0, 1]] output_shape [2, 3] : tensor<6xf8E4M3FN> into tensor<2x3xf8E4M3FN>
  %empty = tensor.empty() : tensor<3x2xf8E4M3FN>
  %0 = linalg.transpose ins(%weight : tensor<2x3xf8E4M3FN>) outs(%empty : tensor<3x2xf8E4M3FN>) permutation = [1, 0]
  return %0 : tensor<3x2xf8E4M3FN>
}

// CHECK-LABEL: @scales
//       CHECK: dense<{{\[\[}}[1.000000e+00, 4.000000e+00]], {{\[}}[2.000000e+00, 5.000000e+00]], {{\[}}[3.000000e+00, 6.000000e+00]]]> : tensor<3x1x2xf32>
func.func @scales() -> tensor<3x1x2xf32> {
  %scales = arith.constant dense<[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]> : tensor<1x2x3xbf16>
  %narrow = tensor.empty() : tensor<3x1x2xbf16>
  %0 = linalg.transpose ins(%scales : tensor<1x2x3xbf16>) outs(%narrow : tensor<3x1x2xbf16>) permutation = [2, 0, 1]
  %wide = tensor.empty() : tensor<3x1x2xf32>
  %1 = linalg.copy ins(%0 : tensor<3x1x2xbf16>) outs(%wide : tensor<3x1x2xf32>) -> tensor<3x1x2xf32>
  return %1 : tensor<3x1x2xf32>
}

{-# dialect_resources: {builtin: {weight: "0x01000000384048505860"}} #-}
