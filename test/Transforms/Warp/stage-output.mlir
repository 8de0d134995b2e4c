// RUN: fp8-opt %s --split-input-file --fp8gemm-stage-output | FileCheck %s

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>

// Each consumer gets a ring and a storer of its own.
// CHECK-LABEL: @through_a_ring
// CHECK: %[[RING:.*]] = fp8gemm.ring copies 2 : <3 x [<64x64xf32, swizzle = 128>]>
// CHECK: fp8gemm.role consumer x 2
// CHECK: %[[ONE:.*]] = arith.constant dense
// CHECK-NEXT: fp8gemm.ring.acquire %[[RING]]
// CHECK-NEXT: fp8gemm.write %[[ONE]] to %buffers
// CHECK-NEXT: fp8gemm.ring.commit
// CHECK-NEXT: }
// CHECK: fp8gemm.role storer x 2
// CHECK-NOT: arith.constant
// CHECK: fp8gemm.ring.wait %[[RING]]
// CHECK-NEXT: fp8gemm.copy_out %buffers add to %arg0[%row, %column] until %row_end
// CHECK-NEXT: fp8gemm.ring.release
// DOCS(stage-output): role|\.ring|store |write|copy_out
func.func @through_a_ring(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2, store_stages = 3> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %one = arith.constant dense<1.0> : !piece
        fp8gemm.store %one add to %d[%row, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x24xf32>

// The swizzle is the widest that divides a row.
// CHECK-LABEL: @narrow_swizzle
// CHECK: fp8gemm.ring copies 2 : <1 x [<64x24xf32, swizzle = 32>]>
func.func @narrow_swizzle(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2, store_stages = 1> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %one = arith.constant dense<1.0> : !piece
        fp8gemm.store %one add to %d[%row, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>

// CHECK-LABEL: @from_registers
// CHECK-NOT: fp8gemm.ring
// CHECK: fp8gemm.store
// CHECK-NOT: storer
func.func @from_registers(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2, store_stages = 0> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %one = arith.constant dense<1.0> : !piece
        fp8gemm.store %one add to %d[%row, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!halves = memref<?x?xbf16>
!piece = vector<64x24xbf16>

// CHECK-LABEL: @transposed
// CHECK: fp8gemm.write transposed {{.*}} vector<64x24xbf16>, <24x64xbf16, swizzle = 128>
// CHECK: fp8gemm.copy_out
func.func @transposed(%d: !halves, %n: i32) {
  fp8gemm.launch <tile_m = 24, tile_n = 64, stages = 2, swap = true, store_stages = 1> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %one = arith.constant dense<1.0> : !piece
        fp8gemm.store transposed %one to %d[%row, %column] : !piece, !halves
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>

// Zeros need neither the consumers nor a ring.
// CHECK-LABEL: @padding
// CHECK-NOT: fp8gemm.ring
// CHECK: fp8gemm.role storer
// CHECK: fp8gemm.clear 64 x 64 of %arg0[%row, %column] until %row_end
func.func @padding(%d: !floats, %ends: memref<?xi32>, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, store_stages = 1> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%ends : memref<?xi32>) count %n padding {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %zero = arith.constant dense<0.0> : !piece
        fp8gemm.store %zero to %d[%row, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}
