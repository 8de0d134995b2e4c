// Any step first infers the attributes that stored IR may lack, and keeps those that it has.

// RUN: fp8-opt %s --split-input-file --fp8gemm-assert-shapes | FileCheck %s

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

// CHECK-LABEL: @inferred
// CHECK: fp8gemm.for_each_tile {{.*}} {split = false, swapped = false}
// CHECK: fp8gemm.load {{.*}} as a
// CHECK: fp8gemm.load {{.*}} as b
// CHECK: fp8gemm.load {{.*}} as accumulator
func.func @inferred(%w: !bytes, %d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2, swap = true, split_k = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %w[%row, %k_begin] : !bytes -> !operand
      %y = fp8gemm.load %w[%column, %k_begin] : !bytes -> !operand
      %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
      %old = fp8gemm.load %d[%row, %column] : !floats -> !tile
      fp8gemm.store %old to %d[%row, %column] : !tile, !floats
    }
  }
  return
}

// CHECK-LABEL: @stated
// CHECK: fp8gemm.load {{.*}}[%row, %k_begin] as b
// CHECK: fp8gemm.load {{.*}} as accumulator
func.func @stated(%w: !bytes, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %w[%row, %k_begin] as b : !bytes -> !operand
      %y = fp8gemm.load %w[%row, %column] as accumulator : !bytes -> !operand
    }
  }
  return
}

// CHECK-LABEL: @roles
// CHECK: fp8gemm.role consumer x 2 on tiles
// CHECK: fp8gemm.role consumer x 2 on pieces
func.func @roles() {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %zero = arith.constant dense<0.0> : !tile
    }
  }
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %zero = arith.constant dense<0.0> : vector<64x128xf32>
    }
  }
  return
}
