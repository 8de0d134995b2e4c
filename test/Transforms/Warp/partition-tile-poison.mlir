// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=partition-tile | FileCheck %s

!d = memref<?x?xf32>
!tile = vector<128x64xf32>

// CHECK: fp8gemm.role consumer
// CHECK: %[[PIECE:.*]] = ub.poison : vector<64x64xf32>
// CHECK: fp8gemm.store %[[PIECE]]
func.func @hoisted(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = ub.poison : !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}
