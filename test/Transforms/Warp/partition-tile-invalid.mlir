// RUN: fp8-opt %s --split-input-file --fp8gemm-partition-tile --verify-diagnostics

!floats = memref<?x?xf32>
!total = vector<64x8xf32>
func.func @uneven(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 8, stages = 2, consumers = 2> {
    // expected-error @+1 {{impossible schedule: a 64x8 tile cannot be dealt evenly to 2 consumers}}
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %old = fp8gemm.load %d[%n, %n] : !floats -> !total
      fp8gemm.store %old to %d[%n, %n] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!total = vector<256x256xf32>
func.func @registers(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 256, tile_n = 256, stages = 2, consumers = 2> {
    // expected-error @+1 {{impossible schedule: a 256x256 tile needs}}
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %old = fp8gemm.load %d[%n, %n] : !floats -> !total
      fp8gemm.store %old to %d[%n, %n] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!total = vector<128x64xf32>
func.func @not_elementwise(%d: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : vector<1xf32>
      // expected-error @+1 {{cannot work on a tile, since it does not treat each element by itself}}
      %0 = fp8gemm.spread %one over rows : vector<1xf32> -> !total
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!total = vector<128x64xf32>
func.func @tile_from_the_host(%d: !floats, %n: i32, %tile: !total) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{uses a tile from outside its role}}
      fp8gemm.store %tile to %d[%n, %n] : !total, !floats
    }
  }
  return
}
