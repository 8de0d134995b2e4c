// A launch whose order of accesses would be lost among warps and CTAs is refused.

// RUN: fp8-opt %s --split-input-file --verify-diagnostics \
// RUN:   --fp8gemm-lower-to-nvgpu=stop-after=specialize-warps | FileCheck %s

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

func.func @chain_of_matmuls(%a: !bytes, %w: !bytes, %hidden: !bytes, %d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %a[%row, %k_begin] as a : !bytes -> !operand
      %y = fp8gemm.load %w[%column, %k_begin] as b : !bytes -> !operand
      %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
      %narrow = arith.truncf %product : !tile to !operand
      fp8gemm.store %narrow to %hidden[%row, %column] : !operand, !bytes
    }
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{cannot be loaded from a memref that the launch has stored to}}
      %x = fp8gemm.load %hidden[%row, %k_begin] as a : !bytes -> !operand
      %y = fp8gemm.load %w[%column, %k_begin] as b : !bytes -> !operand
      %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
      fp8gemm.store %product to %d[%row, %column] : !tile, !floats
    }
  }
  return
}

// -----

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

func.func @another_tile(%d: !floats, %e: !floats, %m: i32, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      fp8gemm.store %zero to %d[%row, %column] : !tile, !floats
    }
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{could race with another CTA}}
      %x = fp8gemm.load %d[%column, %row] : !floats -> !tile
      fp8gemm.store %x to %e[%row, %column] : !tile, !floats
    }
  }
  return
}

// -----

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

func.func @dealt_differently(%d: !floats, %e: !floats, %m: i32, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      fp8gemm.store %zero to %d[%row, %column] : !tile, !floats
    }
    fp8gemm.for_each_tile (%m, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{could race with another CTA}}
      %x = fp8gemm.load %d[%row, %column] : !floats -> !tile
      fp8gemm.store %x to %e[%row, %column] : !tile, !floats
    }
  }
  return
}

// -----

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

func.func @overwritten_after_a_read(%d: !floats, %e: !floats, %m: i32, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%column, %row] : !floats -> !tile
      fp8gemm.store %x to %e[%row, %column] : !tile, !floats
    }
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      // expected-error @+1 {{could race with another CTA}}
      fp8gemm.store %zero to %d[%row, %column] : !tile, !floats
    }
  }
  return
}

// -----

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

// Each thread reads what it wrote itself.
// CHECK-LABEL: @same_tile
// CHECK: fp8gemm.role consumer
func.func @same_tile(%d: !floats, %e: !floats, %m: i32, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      fp8gemm.store %zero to %d[%row, %column] : !tile, !floats
    }
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !floats -> !tile
      fp8gemm.store %x to %e[%row, %column] : !tile, !floats
    }
  }
  return
}
