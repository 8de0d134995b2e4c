// RUN: fp8-opt %s --fp8gemm-specialize-warps --split-input-file --verify-diagnostics

func.func @other_shape(%d: memref<256x256xf32>, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %ones = arith.constant dense<1.0> : vector<64xf32>
      // expected-error @+1 {{each vector must be the schedule's 64x64 tile}}
      %tile = vector.broadcast %ones : vector<64xf32> to vector<64x64xf32>
      fp8gemm.store %tile to %d[%row, %column] : vector<64x64xf32>, memref<256x256xf32>
    }
  }
  return
}

// -----

func.func @from_the_host(%d: memref<256x256xf32>, %n: i32, %tile: vector<64x64xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{uses a tile from outside its launch, which only a splat constant may be}}
      fp8gemm.store %tile to %d[%row, %column] : vector<64x64xf32>, memref<256x256xf32>
    }
  }
  return
}

// -----

func.func @two_dynamic_loops(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, dynamic = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
    // expected-error @+1 {{must be its launch's only loop over tiles}}
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
  }
  return
}
