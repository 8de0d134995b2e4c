// RUN: fp8-opt %s --split-input-file --fp8gemm-assign-stages --verify-diagnostics

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @before_lower_tile_loop(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <3 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must go through lower-tile-loop before assign-stages}}
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <3 x [!tile]>
        fp8gemm.ring.release %slot
      }
    }
  }
  return
}
