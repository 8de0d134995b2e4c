// RUN: fp8-run %s --m 256 --exact | FileCheck %s
// RUN: fp8-run %s --m 1 --exact | FileCheck %s
// RUN: fp8-run %s --m 600 --sms 4 --exact | FileCheck %s

// The lower CTA of the last cluster lies past the end. It stays in step with
// the upper one, and must have loaded what it multiplies meanwhile.
// CHECK: passed
!a = tensor<?x256xf8E4M3FN>
!b = tensor<32x256xf8E4M3FN>
!d = tensor<?x32xbf16>
func.func @f(%a: !a, %sa: tensor<?x2xf32>, %b: !b, %sb: tensor<1x2xf32>, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : tensor<?x2xf32>)
      b(%b : !b) scales<128x128>(%sb : tensor<1x2xf32>) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 256, tile_n = 32, stages = 4, cluster_m = 2, halve_tail = true>}
      -> !d
  return %0 : !d
}
