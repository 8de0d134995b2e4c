// RUN: fp8-opt %s --split-input-file --fp8gemm-specialize-warps | FileCheck %s

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>
!piece = vector<64x64xf32>

// Each role keeps the loops and the arithmetic that it needs, and no more.
// CHECK-LABEL: @three_roles
// CHECK: %[[RING:.*]] = fp8gemm.ring :
// CHECK: fp8gemm.role tile_loader x 1
// CHECK: fp8gemm.for_each_tile
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[BELOW:.*]] = arith.addi %row
// CHECK-NEXT: scf.for
// CHECK-NOT: iter_args
// CHECK-NEXT: fp8gemm.ring.acquire %[[RING]]
// CHECK-NEXT: fp8gemm.copy_in %arg0[%[[BELOW]],
// CHECK-NEXT: fp8gemm.ring.commit
// CHECK-NEXT: }
// CHECK: fp8gemm.role scale_loader x 1
// CHECK-NOT: arith.addi
// CHECK: scf.for
// CHECK-NEXT: fp8gemm.ring.acquire %[[RING]]
// CHECK-NEXT: fp8gemm.copy_scales
// CHECK-NEXT: fp8gemm.ring.commit
// CHECK-NEXT: }
// CHECK: fp8gemm.role consumer x 2
// CHECK-NOT: arith.addi
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} iter_args
// CHECK-NEXT: fp8gemm.ring.wait %[[RING]]
// CHECK: fp8gemm.mma.wait
// CHECK-NEXT: fp8gemm.ring.release
// CHECK: fp8gemm.store %[[TOTAL]]
// DOCS(specialize-warps): role |copy|mma|store
func.func @three_roles(%a: !a, %d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, consumers = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !piece
      %below = arith.addi %row, %n : i32
      %total = scf.for %k = %k_begin to %k_end step %n iter_args(%sum = %zero) -> !piece : i32 {
        %free, %to:2 = fp8gemm.ring.acquire %ring : <2 x [!tile, !scales]>
        fp8gemm.copy_in %a[%below, %k] to %to#0 of %free : !a, !tile
        fp8gemm.copy_scales <1x128> %d[%row, %k] step 1 to %to#1 of %free : !floats, !scales
        fp8gemm.ring.commit %free
        %full, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] accumulate in %sum : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
        fp8gemm.ring.release %full
        scf.yield %product : !piece
      }
      fp8gemm.store %total to %d[%row, %column] : !piece, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>

// CHECK-LABEL: @nothing_to_load
// CHECK-NOT: loader
// CHECK: fp8gemm.role consumer x 1
// CHECK: scf.if %arg2
// CHECK-NEXT: fp8gemm.store
// CHECK-NOT: fp8gemm.role
func.func @nothing_to_load(%d: !floats, %n: i32, %c: i1) {
  %piece = arith.constant dense<1.0> : !piece
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    scf.if %c {
      fp8gemm.store %piece to %d[%n, %n] : !piece, !floats
    }
  }
  return
}
