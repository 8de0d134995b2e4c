// RUN: fp8-opt %s --fp8gemm-overlap-products | FileCheck %s

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>
!piece = vector<64x64xf32>

// The scales are still read first, and the third product is left for later.
// CHECK-LABEL: @pairs
// CHECK-NOT: fp8gemm.overlap
// CHECK-COUNT-2: fp8gemm.read_scales
// CHECK-NEXT: %[[FIRST:.*]] = fp8gemm.mma.start
// CHECK-NEXT: %[[SECOND:.*]] = fp8gemm.mma.start {{.*}} from 32
// CHECK-NEXT: %[[ONE:.*]] = fp8gemm.mma.wait %[[FIRST]]
// CHECK-NEXT: %[[OTHER:.*]] = fp8gemm.mma.wait %[[SECOND]]
// CHECK-NEXT: math.fma %[[ONE]]
// CHECK-NEXT: math.fma %[[OTHER]]
// CHECK-NEXT: fp8gemm.read_scales
// CHECK-NEXT: fp8gemm.mma.start {{.*}} from 64
// DOCS(overlap-products): read_scales|mma|fma
func.func @pairs(%tile: !tile, %scales: !scales, %n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> attributes {fp8gemm.overlap = 2} {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %scale0 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile[%n], %tile[%n] from 0 depth 32 : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      %scale1 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile[%n], %tile[%n] from 32 depth 32 : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      %total2 = math.fma %product1, %scale1, %total1 : !piece
      %scale2 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start2 = fp8gemm.mma.start %tile[%n], %tile[%n] from 64 depth 32 : !tile, !tile -> <!piece>
      %product2 = fp8gemm.mma.wait %start2 : <!piece>
      %total3 = math.fma %product2, %scale2, %total2 : !piece
    }
  }
  return
}

// CHECK-LABEL: @no_registers_to_spare
// CHECK: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
func.func @no_registers_to_spare(%tile: !tile, %scales: !scales, %n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %scale0 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile[%n], %tile[%n] from 0 depth 32 : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      %scale1 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile[%n], %tile[%n] from 32 depth 32 : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      %total2 = math.fma %product1, %scale1, %total1 : !piece
    }
  }
  return
}

// The buffers may change there.
// CHECK-LABEL: @across_a_barrier
// CHECK: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
func.func @across_a_barrier(%tile: !tile, %scales: !scales, %n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> attributes {fp8gemm.overlap = 2} {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %scale0 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile[%n], %tile[%n] from 0 depth 32 : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      nvvm.barrier0
      %scale1 = fp8gemm.read_scales %scales[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile[%n], %tile[%n] from 32 depth 32 : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      %total2 = math.fma %product1, %scale1, %total1 : !piece
    }
  }
  return
}
