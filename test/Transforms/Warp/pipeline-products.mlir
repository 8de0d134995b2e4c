// RUN: fp8-opt %s --fp8gemm-pipeline-products | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-pipeline-products --fp8gemm-reuse-registers | FileCheck %s --check-prefix=BANKS

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @one_ahead
// CHECK-NOT: fp8gemm.pipeline
// CHECK: %[[FIRST:.*]] = fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.ring.wait
// CHECK-NEXT: fp8gemm.read_scales
// CHECK-NEXT: %[[SECOND:.*]] = fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait %[[FIRST]]
// CHECK-NEXT: fp8gemm.ring.release
// CHECK-NEXT: math.fma
// CHECK-NEXT: fp8gemm.ring.wait
// CHECK-NEXT: fp8gemm.read_scales
// CHECK-NEXT: %[[THIRD:.*]] = fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait %[[SECOND]]
// CHECK-NEXT: fp8gemm.ring.release
// CHECK-NEXT: math.fma
// CHECK-NEXT: fp8gemm.mma.wait %[[THIRD]]

// The products take two sets of registers in turn.
// BANKS-LABEL: @one_ahead
// BANKS: %[[OTHER:.*]] = ub.poison
// BANKS: %[[ONE:.*]] = ub.poison
// BANKS: fp8gemm.mma.start {{.*}} in %[[ONE]]
// BANKS: fp8gemm.mma.start {{.*}} in %[[OTHER]]
// BANKS: %[[PROMOTED:.*]] = fp8gemm.mma.wait
// BANKS: fp8gemm.mma.start {{.*}} in %[[PROMOTED]]
// DOCS(pipeline-products): mma|fma
func.func @one_ahead(%n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 4> attributes {fp8gemm.pipeline} {
    %ring = fp8gemm.ring : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot0, %tile0, %scales0 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale0 = fp8gemm.read_scales %scales0[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile0[%n], %tile0[%n] : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      fp8gemm.ring.release %slot0
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      %slot1, %tile1, %scales1 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale1 = fp8gemm.read_scales %scales1[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile1[%n], %tile1[%n] : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      fp8gemm.ring.release %slot1
      %total2 = math.fma %product1, %scale1, %total1 : !piece
      %slot2, %tile2, %scales2 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale2 = fp8gemm.read_scales %scales2[%n] run 1 over rows : <64xf32> -> !piece
      %start2 = fp8gemm.mma.start %tile2[%n], %tile2[%n] : !tile, !tile -> <!piece>
      %product2 = fp8gemm.mma.wait %start2 : <!piece>
      fp8gemm.ring.release %slot2
      %total3 = math.fma %product2, %scale2, %total2 : !piece
    }
  }
  return
}

// CHECK-LABEL: @no_registers_to_spare
// CHECK: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
func.func @no_registers_to_spare(%n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 4> {
    %ring = fp8gemm.ring : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot0, %tile0, %scales0 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale0 = fp8gemm.read_scales %scales0[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile0[%n], %tile0[%n] : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      fp8gemm.ring.release %slot0
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      %slot1, %tile1, %scales1 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale1 = fp8gemm.read_scales %scales1[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile1[%n], %tile1[%n] : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      fp8gemm.ring.release %slot1
      %total2 = math.fma %product1, %scale1, %total1 : !piece
    }
  }
  return
}

// It would wait for the slot that it still holds.
// CHECK-LABEL: @one_slot
// CHECK: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
func.func @one_slot(%n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 4> attributes {fp8gemm.pipeline} {
    %ring = fp8gemm.ring : <1 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot0, %tile0, %scales0 = fp8gemm.ring.wait %ring
          : <1 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale0 = fp8gemm.read_scales %scales0[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile0[%n], %tile0[%n] : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      fp8gemm.ring.release %slot0
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      %slot1, %tile1, %scales1 = fp8gemm.ring.wait %ring
          : <1 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale1 = fp8gemm.read_scales %scales1[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile1[%n], %tile1[%n] : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      fp8gemm.ring.release %slot1
      %total2 = math.fma %product1, %scale1, %total1 : !piece
    }
  }
  return
}

// CHECK-LABEL: @across_a_barrier
// CHECK: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
func.func @across_a_barrier(%n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 4> attributes {fp8gemm.pipeline} {
    %ring = fp8gemm.ring : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot0, %tile0, %scales0 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale0 = fp8gemm.read_scales %scales0[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile0[%n], %tile0[%n] : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      fp8gemm.ring.release %slot0
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      nvvm.barrier0
      %slot1, %tile1, %scales1 = fp8gemm.ring.wait %ring
          : <4 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale1 = fp8gemm.read_scales %scales1[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile1[%n], %tile1[%n] : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      fp8gemm.ring.release %slot1
      %total2 = math.fma %product1, %scale1, %total1 : !piece
    }
  }
  return
}

// CHECK-LABEL: @two_slots_at_once
// CHECK: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
func.func @two_slots_at_once(%n: i32, %total0: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 4> attributes {fp8gemm.pipeline} {
    %ring = fp8gemm.ring : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot0, %tile0, %scales0 = fp8gemm.ring.wait %ring
          : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale0 = fp8gemm.read_scales %scales0[%n] run 1 over rows : <64xf32> -> !piece
      %start0 = fp8gemm.mma.start %tile0[%n], %tile0[%n] : !tile, !tile -> <!piece>
      %product0 = fp8gemm.mma.wait %start0 : <!piece>
      fp8gemm.ring.release %slot0
      %total1 = math.fma %product0, %scale0, %total0 : !piece
      %other:3 = fp8gemm.ring.wait %ring
          : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %slot1, %tile1, %scales1 = fp8gemm.ring.wait %ring
          : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
      %scale1 = fp8gemm.read_scales %scales1[%n] run 1 over rows : <64xf32> -> !piece
      %start1 = fp8gemm.mma.start %tile1[%n], %tile1[%n] : !tile, !tile -> <!piece>
      %product1 = fp8gemm.mma.wait %start1 : <!piece>
      fp8gemm.ring.release %other#0
      fp8gemm.ring.release %slot1
      %total2 = math.fma %product1, %scale1, %total1 : !piece
    }
  }
  return
}
