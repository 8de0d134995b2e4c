// RUN: fp8-opt %s --split-input-file --fp8gemm-reuse-registers --verify-diagnostics

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>
func.func @before_lower_tile_loop(%tile: !tile, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{cannot carry values; lower it to scf first}}
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
      }
    }
  }
  return
}
