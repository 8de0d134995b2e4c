// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-lower-tile-loop

func.func @nobody_claims(%n: i32) {
  // expected-error @+1 {{is dynamic, so each role may have one loop over tiles, and one tile_loader must have it}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, dynamic = true> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      }
    }
  }
  return
}

// -----

func.func @halves_overlap(%d: memref<?x?xf32>, %n: i32, %tile: vector<128x64xf32>) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, halve_tail = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{needs an 'until', since halve_tail cuts tiles short}}
      fp8gemm.store %tile add to %d[%row, %column] : vector<128x64xf32>, memref<?x?xf32>
    }
  }
  return
}
