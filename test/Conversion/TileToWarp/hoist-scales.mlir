// RUN: fp8-opt %s --split-input-file --fp8gemm-hoist-scales --cse | FileCheck %s

// CHECK-LABEL: @large_tile
// CHECK: %[[RING:.*]] = fp8gemm.ring : <2 x [<112xf32>]>
// CHECK: fp8gemm.ring.acquire %[[RING]]
// CHECK: fp8gemm.copy_scales <128x128> %arg0[%column, %c0_i32] step 128 blocks 56
// CHECK: %[[SLOT:.*]], %[[TABLE:.*]] = fp8gemm.ring.wait %[[RING]]
// CHECK: scf.for %[[K:.*]] = %k_begin
// CHECK: %[[BLOCK:.*]] = arith.divui %[[K]], %c128
// CHECK: %[[FIRST:.*]] = arith.muli %[[BLOCK]], %c256
// CHECK: fp8gemm.read_scales %[[TABLE]][%[[FIRST]]] run 128 over columns
// CHECK: }
// CHECK-NEXT: fp8gemm.ring.release %[[SLOT]]
// DOCS(hoist-scales --cse): ring|scales|spread|scf|store
func.func @large_tile(%s: memref<?x56xf32>, %d: memref<?x?xf32>, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 256, stages = 3, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %c128 = arith.constant 128 : i32
      scf.for %k = %k_begin to %k_end step %c128 : i32 {
        %scales = fp8gemm.load_scales <128x128> %s[%column, %k] step 128 : memref<?x56xf32> -> vector<2xf32>
        %tile = fp8gemm.spread %scales over columns : vector<2xf32> -> vector<128x256xf32>
        fp8gemm.store %tile to %d[%row, %column] : vector<128x256xf32>, memref<?x?xf32>
      }
    }
  }
  return
}

// -----

// The table's size is not known.
// CHECK-LABEL: @dynamic_k
// CHECK: scf.for
// CHECK-NEXT: fp8gemm.load_scales
func.func @dynamic_k(%s: memref<?x?xf32>, %d: memref<?x?xf32>, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 256, stages = 3, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %c128 = arith.constant 128 : i32
      scf.for %k = %k_begin to %k_end step %c128 : i32 {
        %scales = fp8gemm.load_scales <128x128> %s[%column, %k] step 128 : memref<?x?xf32> -> vector<2xf32>
        %tile = fp8gemm.spread %scales over columns : vector<2xf32> -> vector<128x256xf32>
        fp8gemm.store %tile to %d[%row, %column] : vector<128x256xf32>, memref<?x?xf32>
      }
    }
  }
  return
}

// -----

// The table would be too large.
// CHECK-LABEL: @long_k
// CHECK: scf.for
// CHECK-NEXT: fp8gemm.load_scales
func.func @long_k(%s: memref<?x257xf32>, %d: memref<?x?xf32>, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 256, stages = 3, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %c128 = arith.constant 128 : i32
      scf.for %k = %k_begin to %k_end step %c128 : i32 {
        %scales = fp8gemm.load_scales <128x128> %s[%column, %k] step 128 : memref<?x257xf32> -> vector<2xf32>
        %tile = fp8gemm.spread %scales over columns : vector<2xf32> -> vector<128x256xf32>
        fp8gemm.store %tile to %d[%row, %column] : vector<128x256xf32>, memref<?x?xf32>
      }
    }
  }
  return
}

// -----

// It waits for loads, and not for its consumer.
// CHECK-LABEL: @small_tile
// CHECK: scf.for
// CHECK-NEXT: fp8gemm.load_scales
func.func @small_tile(%s: memref<?x56xf32>, %d: memref<?x?xf32>, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 128, stages = 3> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %c128 = arith.constant 128 : i32
      scf.for %k = %k_begin to %k_end step %c128 : i32 {
        %scales = fp8gemm.load_scales <128x128> %s[%column, %k] step 128 : memref<?x56xf32> -> vector<1xf32>
        %tile = fp8gemm.spread %scales over columns : vector<1xf32> -> vector<64x128xf32>
        fp8gemm.store %tile to %d[%row, %column] : vector<64x128xf32>, memref<?x?xf32>
      }
    }
  }
  return
}
