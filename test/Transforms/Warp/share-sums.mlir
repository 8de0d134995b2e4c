// RUN: fp8-opt %s --split-input-file --fp8gemm-share-sums --cse | FileCheck %s

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>

// Each CTA finishes 16 columns, and loads only those of the old value.
// CHECK-LABEL: @a_share_for_each
// CHECK: %[[RING:.*]] = fp8gemm.ring : <1 x [<4x64x16xf32>]>
// CHECK: fp8gemm.ring.acquire %[[RING]]
// CHECK-NEXT: fp8gemm.scatter %arg2
// CHECK-NEXT: fp8gemm.ring.commit
// CHECK: fp8gemm.cluster_rank
// CHECK: %[[FIRST:.*]] = arith.muli %{{.*}}, %c16
// CHECK: fp8gemm.ring.wait %[[RING]]
// CHECK-NEXT: %[[SHARE:.*]] = fp8gemm.gather %{{.*}} if %true
// CHECK-NEXT: fp8gemm.ring.release
// CHECK: %[[COLUMN:.*]] = arith.addi %arg1, %[[FIRST]]
// CHECK: %[[OLD:.*]] = fp8gemm.load %arg0[%arg1, %[[COLUMN]]] {{.*}} vector<64x16xf32>
// CHECK: %[[NEW:.*]] = arith.addf %[[SHARE]], %[[OLD]]
// CHECK-NOT: scf.if
// CHECK: fp8gemm.store %[[NEW]] to %arg0[%arg1, %[[COLUMN]]]
// DOCS(share-sums --cse types): ring :|sum_|scatter|gather|load|addf|store
func.func @a_share_for_each(%d: !floats, %n: i32, %partial: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %total = fp8gemm.sum_splits %partial : !piece
      %old = fp8gemm.load %d[%n, %n] : !floats -> !piece
      %new = arith.addf %total, %old : !piece
      fp8gemm.store %new to %d[%n, %n] : !piece, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x16xf32>

// CHECK-LABEL: @fewer_shares_than_ctas
// CHECK: fp8gemm.ring : <1 x [<4x64x8xf32>]>
// CHECK: %[[RANK:.*]] = fp8gemm.cluster_rank
// CHECK: %[[OWNS:.*]] = arith.cmpi slt, %[[RANK]], %c2
// CHECK: fp8gemm.gather %{{.*}} if %[[OWNS]]
// CHECK: scf.if %[[OWNS]]
// CHECK-NEXT: fp8gemm.store
func.func @fewer_shares_than_ctas(%d: !floats, %n: i32, %partial: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 16, stages = 2, split_k = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %total = fp8gemm.sum_splits %partial : !piece
      %old = fp8gemm.load %d[%n, %n] : !floats -> !piece
      %new = arith.addf %total, %old : !piece
      fp8gemm.store %new to %d[%n, %n] : !piece, !floats
    }
  }
  return
}
