// RUN: fp8-opt %s --inline --symbol-dce | FileCheck %s --implicit-check-not=call --implicit-check-not=private

!a = tensor<64x128xf8E4M3FN>
!s = tensor<64x1xf32>
!d = tensor<64x64xf32>

func.func private @layer(%a: !a, %s: !s, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
      outs(%d : !d) {accumulate} epilogue {
  ^bb0(%total: f32):
    %negated = arith.negf %total : f32
    fp8gemm.yield %negated
  } -> !d
  return %0 : !d
}

//   CHECK-LABEL: @twice
// CHECK-COUNT-2:   fp8gemm.yield
func.func @twice(%a: !a, %s: !s, %d: !d) -> !d {
  %0 = call @layer(%a, %s, %d) : (!a, !s, !d) -> !d
  %1 = call @layer(%a, %s, %0) : (!a, !s, !d) -> !d
  return %1 : !d
}

!tile = vector<64x64xf32>

func.func private @square(%x: !tile) -> !tile {
  %0 = arith.mulf %x, %x : !tile
  return %0 : !tile
}

// CHECK-LABEL: @into_a_kernel
//       CHECK:   fp8gemm.for_each_tile
//       CHECK:     arith.mulf
func.func @into_a_kernel(%d: memref<64x64xf32>, %size: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%size, %size, %size) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %old = fp8gemm.load %d[%row, %column] as accumulator : memref<64x64xf32> -> !tile
      %new = func.call @square(%old) : (!tile) -> !tile
      fp8gemm.store %new to %d[%row, %column] : !tile, memref<64x64xf32>
    }
  }
  return
}
