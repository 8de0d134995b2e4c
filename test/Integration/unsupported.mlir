// Valid IR that a user might write, and the one diagnostic that it gets.

// RUN: not fp8-compile %s 2>&1 | FileCheck %s --implicit-check-not=error:

// CHECK: error: op was not bufferized
!a = tensor<64x256xf8E4M3FN>
!sa = tensor<64x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<64x384xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  %1 = arith.addf %0, %0 : !d
  return %1 : !d
}
