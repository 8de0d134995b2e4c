// RUN: fp8-opt %s --split-input-file --fp8gemm-reuse-registers | FileCheck %s

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @chain
// CHECK: %[[POISON:.*]] = ub.poison : vector<64x64xf32>
// CHECK: scf.for {{.*}} iter_args(%[[PREVIOUS:[^ ]*]] = %[[POISON]])
// CHECK-NEXT: fp8gemm.mma.start {{.*}}] in %[[PREVIOUS]]
// CHECK-NEXT: %[[FIRST:.*]] = fp8gemm.mma.wait
// CHECK-NEXT: fp8gemm.mma.start {{.*}}] in %[[FIRST]]
// CHECK-NEXT: %[[SECOND:.*]] = fp8gemm.mma.wait
// CHECK-NEXT: scf.yield %[[SECOND]]
// DOCS(reuse-registers): poison|scf|mma
func.func @chain(%tile: !tile, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %k = %n to %n step %n : i32 {
        %first_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %first = fp8gemm.mma.wait %first_start : <!piece>
        %second_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %second = fp8gemm.mma.wait %second_start : <!piece>
      }
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// These need registers of their own.
// CHECK-LABEL: @in_flight_together
// CHECK: %[[OTHER:.*]] = ub.poison
// CHECK: %[[ONE:.*]] = ub.poison
// CHECK: fp8gemm.mma.start {{.*}}] in %[[ONE]]
// CHECK: fp8gemm.mma.start {{.*}}] in %[[OTHER]]
func.func @in_flight_together(%tile: !tile, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %first_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
      %second_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
      %first = fp8gemm.mma.wait %first_start : <!piece>
      %second = fp8gemm.mma.wait %second_start : <!piece>
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @addend
// CHECK-NOT: ub.poison
// CHECK: accumulate in %arg2
func.func @addend(%tile: !tile, %n: i32, %sum: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] accumulate in %sum : !tile, !tile -> <!piece>
      %product = fp8gemm.mma.wait %product_start : <!piece>
    }
  }
  return
}
