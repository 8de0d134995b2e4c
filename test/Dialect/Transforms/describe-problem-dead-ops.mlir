// RUN: fp8-opt %s --fp8gemm-describe-problem | FileCheck %s

!a = tensor<64x128xf8E4M3FN>
!b = tensor<64x128xf8E4M3FN>
!scale = tensor<1x1xf32>
!d = tensor<64x64xf32>

// CHECK: fp8gemm.problem
func.func @dead_constant(%a: !a, %b: !b, %s: !scale, %d: !d) -> !d {
  %unused = arith.constant 0 : index
  %result = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d) -> !d
  return %result : !d
}
