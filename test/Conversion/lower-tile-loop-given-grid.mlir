// RUN: fp8-opt %s --fp8gemm-lower-tile-loop --canonicalize | FileCheck %s

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

// A grid is rounded up to whole clusters.
// CHECK: arith.constant 8 : i32
func.func @odd_grid(%d: !d) {
  %n = arith.constant 64 : i32
  %grid = arith.constant 7 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> grid %grid {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}
