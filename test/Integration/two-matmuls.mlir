// Two matmuls become two launches, in order. The first adds to D, which starts as NaN, so
// the result is right only if the second comes after it.

// RUN: fp8-compile %s --emit=plan | FileCheck %s --check-prefix=PLAN
// RUN: fp8-run %s --m 300 --exact | FileCheck %s

// PLAN: "kernel": "twice"
// PLAN: tile_n = 32
// PLAN: "kernel": "twice_{{[0-9]+}}"
// PLAN: tile_n = 64

// CHECK: check passed: all 300 rows exactly equal the FP64 reference

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>

func.func @twice(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d attributes {
    fp8gemm.problem = {a = 0, a_scales = 1, b = 2, b_scales = 3, d = 4, a_block = [1, 128],
                       b_block = [128, 128], grouping = "none", alignment = 1,
                       accumulate = false, fast_accum = false, zero_padding = false}} {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {accumulate, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 32, stages = 2>} -> !d
  %1 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%0 : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  return %1 : !d
}
