// RUN: fp8-opt %s --split-input-file --fp8gemm-share-sums --verify-diagnostics

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>
func.func @no_split(%d: !floats, %n: i32, %partial: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 1> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{needs a schedule that splits K, and a piece of 64 rows}}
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
!piece = vector<64x64xf32>
func.func @used_in_another_block(%d: !floats, %n: i32, %partial: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %total = fp8gemm.sum_splits %partial : !piece
      scf.for %k = %n to %n step %n : i32 {
        // expected-error @+1 {{cannot be divided among the CTAs after a sum over a split K}}
        fp8gemm.store %total to %d[%n, %k] : !piece, !floats
      }
    }
  }
  return
}
