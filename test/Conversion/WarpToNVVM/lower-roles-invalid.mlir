// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-roles --verify-diagnostics

func.func @ring() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{must go through lower-rings before lower-roles}}
    %ring = fp8gemm.ring : <2 x [<1xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
    }
  }
  return
}

// -----

func.func @tile_loop(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must go through lower-tile-loop before lower-roles}}
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      }
    }
  }
  return
}
