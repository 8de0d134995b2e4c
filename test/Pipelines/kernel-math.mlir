// RUN: fp8-compile %s --emit=ptx | FileCheck %s --implicit-check-not=__nv_

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

// CHECK-DAG: abs.f32
// CHECK-DAG: sqrt.rn.f32
// CHECK-DAG: ex2.approx
// CHECK-DAG: cvt.rmi.f32.f32
// CHECK-DAG: max.f32
func.func @instructions(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      %size = math.absf %x : !tile
      %root = math.sqrt %size : !tile
      %power = math.exp2 %root : !tile
      %whole = math.floor %power : !tile
      %y = arith.maxnumf %whole, %x : !tile
      fp8gemm.store %y to %d[%row, %column] : !tile, !d
    }
  }
  return
}
