// RUN: fp8-opt %s --split-input-file --fp8gemm-split-k | FileCheck %s

// A second run changes nothing.
// RUN: fp8-opt %s --split-input-file --fp8gemm-split-k --fp8gemm-split-k | FileCheck %s

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>

// Each CTA takes whole blocks, and the sum comes before anything else uses the total.
// CHECK-LABEL: @three_ways
// CHECK: arith.subi %k_end, %k_begin
// CHECK: %[[BLOCKS:.*]] = arith.divui %{{.*}}, %c128
// CHECK: %[[RANK:.*]] = fp8gemm.cluster_rank
// CHECK: %[[SHARE:.*]] = arith.muli %[[BLOCKS]], %[[RANK]]
// CHECK: arith.divui %[[SHARE]], %c3
// CHECK: %[[BEGIN:.*]] = arith.addi %k_begin,
// CHECK: arith.addi %[[RANK]], %c1
// CHECK: %[[END:.*]] = arith.addi %k_begin,
// CHECK: %[[PARTIAL:.*]] = scf.for %{{.*}} = %[[BEGIN]] to %[[END]] step %c128
// CHECK: %[[TOTAL:.*]] = fp8gemm.sum_splits %[[PARTIAL]]
// CHECK-NEXT: fp8gemm.store %[[TOTAL]]
// DOCS(split-k --cse): rank|scf|dot|sum_splits|store|addi %k_begin
func.func @three_ways(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 3> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %next = fp8gemm.scaled_dot lhs(%a : !tokens scales %s : vector<8xf32>) rhs(%b : !weights)
            total(%sum : !total)
        scf.yield %next : !total
      }
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>

// CHECK-LABEL: @not_asked_for
// CHECK: scf.for %{{.*}} = %k_begin to %k_end
// CHECK-NOT: sum_splits
func.func @not_asked_for(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %next = fp8gemm.scaled_dot lhs(%a : !tokens scales %s : vector<8xf32>) rhs(%b : !weights)
            total(%sum : !total)
        scf.yield %next : !total
      }
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}
