// RUN: fp8-opt %s --split-input-file --fp8gemm-outline-kernels --verify-diagnostics

func.func @no_grid() {
  // expected-error @+1 {{needs its grid, threads and shared memory before it can be outlined}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> threads 256 shared 0 {
    nvvm.barrier0
  }
  return
}

// -----

!floats = memref<?x?xf32>
!piece = vector<64x64xf32>
func.func @left_over(%n: i32, %d: !floats, %piece: !piece) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> grid %n threads 256 shared 0 {
    // expected-error @+1 {{must be lowered before its launch is outlined}}
    fp8gemm.store %piece to %d[%n, %n] : !piece, !floats
  }
  return
}

// -----

func.func @float_parameter(%n: i32, %x: f32) {
  // expected-error @+1 {{cannot take a 'f32' from the host: parameters are i32, i64, addresses and tensor maps}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> grid %n threads 256 shared 0 {
    %0 = arith.addf %x, %x : f32
  }
  return
}
