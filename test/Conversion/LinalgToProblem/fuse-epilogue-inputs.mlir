// An input is kept as small as it can be.

// RUN: fp8-opt %s --fp8gemm-fuse-epilogue | FileCheck %s --implicit-check-not=linalg.
// RUN: %compare %s fp8gemm-to-linalg 'func.func(fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<3x16xf8E4M3FN>
!b = tensor<8x16xf8E4M3FN>
!s = tensor<1x1xf32>
!wide = tensor<3x8xf32>
!narrow = tensor<3x8xbf16>

// CHECK-LABEL: @gate_and_up
//       CHECK: %[[UP:.*]] = fp8gemm.matmul {{.*}} b(%arg2 {{.*}} -> tensor<3x8xbf16>
//       CHECK: fp8gemm.matmul {{.*}} ins(element %[[UP]] : tensor<3x8xbf16>)
func.func @gate_and_up(%a: !a, %w1: !b, %w3: !b, %s: !s) -> !narrow {
  %wide = tensor.empty() : !wide
  %narrow = tensor.empty() : !narrow
  %0 = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !s) b(%w1 : !b) scales<?x?>(%s : !s) outs(%wide : !wide) -> !wide
  %gate = linalg.copy ins(%0 : !wide) outs(%narrow : !narrow) -> !narrow
  %1 = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !s) b(%w3 : !b) scales<?x?>(%s : !s) outs(%wide : !wide) -> !wide
  %up = linalg.copy ins(%1 : !wide) outs(%narrow : !narrow) -> !narrow
  %product = linalg.mul ins(%gate, %up : !narrow, !narrow) outs(%narrow : !narrow) -> !narrow
  return %product : !narrow
}

// CHECK-LABEL: @bias_of_each_head
//       CHECK: fp8gemm.matmul {{.*}} ins(column %{{.*}} : tensor<8xf32>)
func.func @bias_of_each_head(%a: !a, %b: !b, %s: !s, %bias: tensor<2x4xf32>) -> !wide {
  %wide = tensor.empty() : !wide
  %0 = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !s) b(%b : !b) scales<?x?>(%s : !s) outs(%wide : !wide) -> !wide
  %heads = tensor.empty() : tensor<3x2x4xf32>
  %repeated = linalg.broadcast ins(%bias : tensor<2x4xf32>) outs(%heads : tensor<3x2x4xf32>) dimensions = [0]
  %terms = tensor.collapse_shape %repeated [[0], [1, 2]] : tensor<3x2x4xf32> into !wide
  %sum = linalg.add ins(%0, %terms : !wide, !wide) outs(%wide : !wide) -> !wide
  return %sum : !wide
}
