// RUN: fp8-opt %s --split-input-file --fp8gemm-stage-operands | FileCheck %s

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CHECK-LABEL: @one_ring_for_a_block
// CHECK: %[[RING:.*]] = fp8gemm.ring : <5 x [<64x128xf8E4M3FN, swizzle = 128>, <64x128xf8E4M3FN, swizzle = 128>, <2xf32>]>
// CHECK: scf.for %[[K:[^ ]*]] =
// CHECK: %[[FREE:.*]], %[[TO:.*]]:3 = fp8gemm.ring.acquire %[[RING]]
// CHECK-DAG: fp8gemm.copy_in %arg0[%row, %[[K]]] to %[[TO]]#0 of %[[FREE]]
// CHECK-DAG: fp8gemm.copy_in %arg1[%column, %[[K]]] to %[[TO]]#1 of %[[FREE]]
// CHECK-DAG: fp8gemm.copy_scales <1x128> %arg2[%row, %[[K]]] step 32 to %[[TO]]#2
// CHECK: fp8gemm.ring.commit %[[FREE]]
// CHECK: %[[FULL:.*]], %[[FROM:.*]]:3 = fp8gemm.ring.wait %[[RING]]
// CHECK: fp8gemm.read_scales %[[FROM]]#2[%{{.*}}] run 32 over rows
// CHECK: %[[PENDING:.*]] = fp8gemm.mma.start %[[FROM]]#0[%{{.*}}], %[[FROM]]#1
// CHECK: fp8gemm.mma.wait %[[PENDING]]
// CHECK-NEXT: fp8gemm.ring.release %[[FULL]]
// CHECK: arith.mulf
// DOCS(stage-operands): \.ring|load|copy|spread|read|dot|mma|mulf
func.func @one_ring_for_a_block(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %scales = fp8gemm.load_scales <1x128> %s[%row, %k] step 32 : !floats -> vector<2xf32>
        %spread = fp8gemm.spread %scales over rows : vector<2xf32> -> !total
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
        %scaled = arith.mulf %product, %spread : !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// Scales outside the K loop get a short ring of their own. A load of the output stays.
// CHECK-LABEL: @once_per_tile
// CHECK: fp8gemm.ring : <2 x [<2xf32>]>
// CHECK: fp8gemm.copy_scales
// CHECK: fp8gemm.load %arg2
func.func @once_per_tile(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %scales = fp8gemm.load_scales <1x128> %s[%row, %k_begin] step 32 : !floats -> vector<2xf32>
      %spread = fp8gemm.spread %scales over rows : vector<2xf32> -> !total
      %old = fp8gemm.load %s[%row, %column] : !floats -> !total
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CHECK-LABEL: @addend
// CHECK: %[[ADDEND:.*]] = arith.constant dense
// CHECK: fp8gemm.mma.start {{.*}} accumulate in %[[ADDEND]]
func.func @addend(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %one = arith.constant dense<1.0> : !total
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %product = fp8gemm.dot %x, %y plus %one : !operand, !operand -> !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CTAs on neighbouring rows share B.
// CHECK-LABEL: @cluster_m
// CHECK: fp8gemm.copy_in %arg0
// CHECK: fp8gemm.copy_in multicast %arg1
func.func @cluster_m(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CTAs on neighbouring columns share A.
// CHECK-LABEL: @cluster_n
// CHECK: fp8gemm.copy_in multicast %arg0
// CHECK: fp8gemm.copy_in %arg1
func.func @cluster_n(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_n = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CHECK-LABEL: @stream_b
// CHECK: fp8gemm.copy_in %arg0
// CHECK: fp8gemm.copy_in streaming %arg1
func.func @stream_b(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, stream_b = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// Here K depends on the row, so B's tiles differ too.
// CHECK-LABEL: @nothing_in_common
// CHECK-NOT: multicast
// CHECK: fp8gemm.ring.commit
func.func @nothing_in_common(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %first = arith.addi %k_begin, %row : i32
      scf.for %k = %first to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
      }
    }
  }
  return
}

// -----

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
