// RUN: fp8-opt %s --split-input-file --fp8gemm-stage-operands | FileCheck %s

!a = memref<?x?xf8E4M3FN>
!tile = vector<64x64xf32>
!operand = vector<64x128xf8E4M3FN>

// The cluster's CTAs take different numbers of steps.
// CHECK-LABEL: @causal
// CHECK-NOT: multicast
// CHECK: fp8gemm.ring.commit
func.func @causal(%a: !a, %b: !a) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %row step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = vector<64x64xf32>
!operand = vector<64x128xf8E4M3FN>

// One CTA may take none.
// CHECK-LABEL: @branch_on_row
// CHECK-NOT: multicast
// CHECK: fp8gemm.ring.commit
func.func @branch_on_row(%a: !a, %b: !a) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %live = arith.cmpi slt, %row, %n : i32
      scf.if %live {
        scf.for %k = %k_begin to %k_end step %n : i32 {
          %x = fp8gemm.load %a[%row, %k] : !a -> !operand
          %y = fp8gemm.load %b[%column, %k] : !a -> !operand
          %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
        }
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = vector<64x64xf32>
!operand = vector<64x128xf8E4M3FN>

// Both take the same branch.
// CHECK-LABEL: @branch_on_column
// CHECK: fp8gemm.copy_in multicast %arg1
func.func @branch_on_column(%a: !a, %b: !a) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %live = arith.cmpi slt, %column, %n : i32
      scf.if %live {
        scf.for %k = %k_begin to %k_end step %n : i32 {
          %x = fp8gemm.load %a[%row, %k] : !a -> !operand
          %y = fp8gemm.load %b[%column, %k] : !a -> !operand
          %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
        }
      }
    }
  }
  return
}
