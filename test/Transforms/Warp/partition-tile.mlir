// RUN: fp8-opt %s --split-input-file --fp8gemm-partition-tile --canonicalize | FileCheck %s

!floats = memref<?x?xf32>
!total = vector<64x128xf32>

// CHECK-LABEL: @one_piece
// CHECK: %[[OLD:.*]] = fp8gemm.load %arg0[%arg1, %arg1] {{.*}} vector<64x128xf32>
// CHECK-NEXT: fp8gemm.store %[[OLD]]
func.func @one_piece(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 128, stages = 2, consumers = 1> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %old = fp8gemm.load %d[%n, %n] : !floats -> !total
      fp8gemm.store %old to %d[%n, %n] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!total = vector<128x128xf32>

// CHECK-LABEL: @one_above_the_other
// CHECK: %[[OFFSET:.*]] = arith.muli %replica, %c64
// CHECK: %[[ROW:.*]] = arith.addi %arg1, %[[OFFSET]]
// CHECK: fp8gemm.load %arg0[%[[ROW]], %arg1] {{.*}} vector<64x128xf32>
// CHECK-NOT: fp8gemm.load
// DOCS(partition-tile --canonicalize types): role|load|store|arith.(add|mul)
func.func @one_above_the_other(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %old = fp8gemm.load %d[%n, %n] : !floats -> !total
      fp8gemm.store %old to %d[%n, %n] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!total = vector<64x96xf32>

// CHECK-LABEL: @side_by_side
// CHECK: %[[OFFSET:.*]] = arith.muli %replica, %c48
// CHECK: %[[COLUMN:.*]] = arith.addi %arg1, %[[OFFSET]]
// CHECK: fp8gemm.load %arg0[%arg1, %[[COLUMN]]] {{.*}} vector<64x48xf32>
// CHECK-NOT: fp8gemm.load
func.func @side_by_side(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 96, stages = 2, consumers = 2> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %old = fp8gemm.load %d[%n, %n] : !floats -> !total
      fp8gemm.store %old to %d[%n, %n] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!total = vector<64x256xf32>

// A total and a product of 256 columns would not fit in the registers together.
// CHECK-LABEL: @too_wide_for_one_piece
// CHECK-COUNT-2: fp8gemm.load {{.*}} vector<64x128xf32>
// CHECK-NOT: fp8gemm.load
func.func @too_wide_for_one_piece(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 256, stages = 2, consumers = 1> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %old = fp8gemm.load %d[%n, %n] : !floats -> !total
      fp8gemm.store %old to %d[%n, %n] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<128x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<128xf32>
!total = vector<128x64xf32>

// The loop carries both pieces. One product is promoted before the next starts, and the slot
// is taken and released once.
// CHECK-LABEL: @loop
// CHECK: %[[TOTAL:.*]]:2 = scf.for {{.*}} iter_args(%[[UPPER:[^ ]*]] = %cst, %[[LOWER:[^ ]*]] = %cst)
// CHECK: fp8gemm.ring.wait
// CHECK: fp8gemm.read_scales %buffers#1[%c0_i32]
// CHECK: fp8gemm.mma.start %buffers#0[%c0_i32], %buffers#0[%c0_i32] {{.*}} <vector<64x64xf32>>
// CHECK-NOT: fp8gemm.ring
// CHECK: math.fma {{.*}}, %[[UPPER]] :
// CHECK-NOT: fp8gemm.ring
// CHECK: fp8gemm.read_scales %buffers#1[%c64_i32]
// CHECK: fp8gemm.mma.start %buffers#0[%c64_i32], %buffers#0[%c0_i32]
// CHECK: fp8gemm.ring.release
// CHECK: math.fma {{.*}}, %[[LOWER]] :
// CHECK: fp8gemm.store %[[TOTAL]]#0 to %arg0[%c0_i32, %c0_i32]
// CHECK: fp8gemm.store %[[TOTAL]]#1 to %arg0[%c64_i32, %c0_i32]
func.func @loop(%d: !floats, %n: i32) {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant dense<0.0> : !total
  %c128 = arith.constant 128 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %total = scf.for %k = %c0 to %n step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
        %scale = fp8gemm.read_scales %scales[%c0] run 1 over rows : !scales -> !total
        %product_start = fp8gemm.mma.start %tile[%c0], %tile[%c0] : !tile, !tile -> <!total>
        %product = fp8gemm.mma.wait %product_start : <!total>
        fp8gemm.ring.release %slot
        %next = math.fma %product, %scale, %sum : !total
        scf.yield %next : !total
      }
      fp8gemm.store %total to %d[%c0, %c0] : !total, !floats
    }
  }
  return
}
