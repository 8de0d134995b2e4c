// RUN: fp8-opt %s --split-input-file --fp8gemm-unroll-k | FileCheck %s

// A second run changes nothing.
// RUN: fp8-opt %s --split-input-file --fp8gemm-unroll-k --fp8gemm-unroll-k | FileCheck %s

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @multiple
// CHECK: fp8gemm.launch {{.*}} unrolled
// CHECK: scf.for {{.*}} step %c512
// CHECK-COUNT-4: fp8gemm.mma.start
// CHECK-NOT: fp8gemm.mma.start
// DOCS(unroll-k): scf|mma
func.func @multiple(%tile: !tile, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %c1024 = arith.constant 1024 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %k = %c0 to %c1024 step %c128 : i32 {
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
      }
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @remainder
// CHECK: scf.for
// CHECK-COUNT-4: fp8gemm.mma.start
// CHECK-NOT: fp8gemm.mma.start
// CHECK: scf.for {{.*}} step %c128
// CHECK: fp8gemm.mma.start
// CHECK-NOT: fp8gemm.mma.start
func.func @remainder(%tile: !tile, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %k = %c0 to %n step %c128 : i32 {
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
      }
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// A loop with fewer products than another is for part-empty tiles, and stays.
// CHECK-LABEL: @fullest_version_only
// CHECK: scf.for {{.*}} step %c512
// CHECK: scf.for {{.*}} step %c128
func.func @fullest_version_only(%tile: !tile, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %c1024 = arith.constant 1024 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %k = %c0 to %c1024 step %c128 : i32 {
        %first_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %first = fp8gemm.mma.wait %first_start : <!piece>
        %second_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %second = fp8gemm.mma.wait %second_start : <!piece>
      }
      scf.for %k = %c0 to %c1024 step %c128 : i32 {
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
      }
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @no_product
// CHECK: scf.for {{.*}} step %c128
// CHECK-NEXT: arith.addi
// CHECK-NEXT: }
func.func @no_product(%tile: !tile, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %c1024 = arith.constant 1024 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %k = %c0 to %c1024 step %c128 : i32 {
        %0 = arith.addi %k, %n : i32
      }
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @static_count_of_dynamic_bounds
// CHECK: scf.for
// CHECK-COUNT-4: fp8gemm.mma.start
func.func @static_count_of_dynamic_bounds(%tile: !tile, %n: i32) {
  %c128 = arith.constant 128 : i32
  %c1024 = arith.constant 1024 : i32
  %end = arith.addi %n, %c1024 overflow<nsw> : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %k = %n to %end step %c128 : i32 {
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
      }
    }
  }
  return
}
