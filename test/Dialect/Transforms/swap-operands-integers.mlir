// RUN: fp8-opt %s --fp8gemm-swap-operands | FileCheck %s

!d = memref<?x?xf32>
!tile = vector<16x64xf32>

// CHECK: arith.index_cast {{.*}} : vector<64x16xi8> to vector<64x16xindex>
func.func @integers(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 16, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      %bytes = arith.fptosi %x : !tile to vector<16x64xi8>
      %indices = arith.index_cast %bytes : vector<16x64xi8> to vector<16x64xindex>
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}
