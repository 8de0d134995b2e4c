// RUN: fp8-opt %s --split-input-file --fp8gemm-stage-output --verify-diagnostics

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>
func.func @transposed(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2, store_stages = 1> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %one = arith.constant dense<1.0> : !piece
        // expected-error @+1 {{store_stages can transpose only pieces of 64 rows with 16-bit elements}}
        fp8gemm.store transposed %one add to %d[%row, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x12xf32>
func.func @narrow_piece(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2, store_stages = 1> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %one = arith.constant dense<1.0> : !piece
        // expected-error @+1 {{impossible schedule: store_stages needs pieces of 64 rows and a multiple of 8 columns, not 64x12}}
        fp8gemm.store %one add to %d[%row, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}
