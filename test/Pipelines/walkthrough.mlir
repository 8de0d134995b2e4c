// docs/walkthrough.md follows this matmul through every level.

// RUN: env FP8GEMM_DEVICE=emulator fp8-run %s --exact | FileCheck %s
// CHECK: check passed: all 200 rows exactly equal

!a = memref<200x512xf8E4M3FN>
!b = memref<256x512xf8E4M3FN>
!d = memref<200x256xbf16>
func.func @small(%a: !a, %a_scales: memref<200x4xf32>, %b: !b, %b_scales: memref<2x4xf32>, %d: !d) {
  fp8gemm.matmul
      a(%a : !a) scales<1x128>(%a_scales : memref<200x4xf32>)
      b(%b : !b) scales<128x128>(%b_scales : memref<2x4xf32>)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 16, stages = 2, store_stages = 1>}
  return
}
