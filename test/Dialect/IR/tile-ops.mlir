// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CHECK-LABEL: @tile_loops
func.func @tile_loops(%m: i32, %n: i32, %k: i32, %ends: memref<4xi32>, %count: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // CHECK: fp8gemm.for_each_tile (%arg0, %arg1, %arg2) {
    // CHECK-NEXT: (%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32)
    fp8gemm.for_each_tile (%m, %n, %k) {
    ^bb0(%0: i32, %1: i32, %2: i32, %3: i32, %4: i32, %5: i32):
    }
    // CHECK: fp8gemm.for_each_tile (%arg0, %arg1, %arg2) groups<offsets>(%arg3 : memref<4xi32>) count %arg4 padding {
    fp8gemm.for_each_tile (%m, %n, %k) groups<offsets>(%ends : memref<4xi32>) count %count padding {
    ^bb0(%0: i32, %1: i32, %2: i32, %3: i32, %4: i32, %5: i32):
    }
  }
  return
}

// CHECK-LABEL: @accesses
func.func @accesses(%i: i32, %b: memref<4x?x?xf8E5M2>, %d: memref<?x?xf32>, %tile: !total) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // CHECK: fp8gemm.load %arg1[%arg0, %arg0, %arg0] : memref<4x?x?xf8E5M2> -> vector<64x128xf8E5M2>
    %0 = fp8gemm.load %b[%i, %i, %i] : memref<4x?x?xf8E5M2> -> vector<64x128xf8E5M2>
    // CHECK: fp8gemm.load_scales <128x128> %arg2[%arg0, %arg0] step 64 : memref<?x?xf32> -> vector<3xf32>
    %1 = fp8gemm.load_scales <128x128> %d[%i, %i] step 64 : memref<?x?xf32> -> vector<3xf32>
    // CHECK: fp8gemm.store %arg3 to %arg2[%arg0, %arg0] : vector<64x64xf32>, memref<?x?xf32>
    fp8gemm.store %tile to %d[%i, %i] : !total, memref<?x?xf32>
    // CHECK: fp8gemm.store %arg3 add to %arg2[%arg0, %arg0] until %arg0 :
    fp8gemm.store %tile add to %d[%i, %i] until %i : !total, memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @arithmetic
func.func @arithmetic(%a: !operand, %s: vector<2xf32>, %total: !total) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // CHECK: fp8gemm.scaled_dot lhs(%arg0 : vector<64x128xf8E4M3FN> scales %arg1 : vector<2xf32>)
    // CHECK-SAME: rhs(%arg0 : vector<64x128xf8E4M3FN>) total(%arg2 : vector<64x64xf32>)
    %0 = fp8gemm.scaled_dot lhs(%a : !operand scales %s : vector<2xf32>) rhs(%a : !operand)
        total(%total : !total)
    // CHECK: fp8gemm.scaled_dot lhs(%arg0 : vector<64x128xf8E4M3FN>) rhs({{.*}} scales %arg1
    %1 = fp8gemm.scaled_dot lhs(%a : !operand) rhs(%a : !operand scales %s : vector<2xf32>)
        total(%total : !total)
    // CHECK: fp8gemm.dot %arg0, %arg0 : {{.*}} -> vector<64x64xf32>
    %2 = fp8gemm.dot %a, %a : !operand, !operand -> !total
    // CHECK: fp8gemm.dot %arg0, %arg0 plus %arg2 :
    %3 = fp8gemm.dot %a, %a plus %total : !operand, !operand -> !total
    // CHECK: fp8gemm.spread %arg1 over columns : vector<2xf32> -> vector<64x64xf32>
    %4 = fp8gemm.spread %s over columns : vector<2xf32> -> !total
  }
  return
}

// CHECK-LABEL: @swapped_and_split
func.func @swapped_and_split(%d: memref<?x?xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, swap = true, split_k = 2> {
    // CHECK: %[[RANK:.*]] = fp8gemm.cluster_rank
    %i = fp8gemm.cluster_rank
    // CHECK: %[[PARTIAL:.*]] = fp8gemm.load transposed %arg0[%[[RANK]], %[[RANK]]]
    %0 = fp8gemm.load transposed %d[%i, %i] : memref<?x?xf32> -> !total
    // CHECK: %[[TOTAL:.*]] = fp8gemm.sum_splits %[[PARTIAL]] : vector<64x64xf32>
    %1 = fp8gemm.sum_splits %0 : !total
    // CHECK: fp8gemm.store transposed %[[TOTAL]] add to %arg0
    fp8gemm.store transposed %1 add to %d[%i, %i] : !total, memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @block_scales
func.func @block_scales(%i: i32, %s: memref<?x?xf32>, %tile: vector<64x128xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 128, stages = 2> {
    // CHECK: fp8gemm.iota %arg0 over columns : vector<64x128xi32>
    %0 = fp8gemm.iota %i over columns : vector<64x128xi32>
    // CHECK: %[[LARGEST:.*]] = fp8gemm.block_max %arg2 over columns : vector<64x128xf32>
    %1 = fp8gemm.block_max %tile over columns : vector<64x128xf32>
    // CHECK: fp8gemm.store scales %[[LARGEST]] to %arg1[%arg0, %arg0]
    fp8gemm.store scales %1 to %s[%i, %i] : vector<64x128xf32>, memref<?x?xf32>
  }
  return
}
