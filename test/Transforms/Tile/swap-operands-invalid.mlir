// RUN: fp8-opt %s --split-input-file --fp8gemm-swap-operands --verify-diagnostics

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>
func.func @tile_from_the_host(%d: !floats, %n: i32, %total: !total) {
  %c128 = arith.constant 128 : i32
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{cannot be swapped: it uses a tile from outside its loop}}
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
func.func @not_elementwise(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{cannot be swapped}}
      %total = builtin.unrealized_conversion_cast %n : i32 to !total
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}
