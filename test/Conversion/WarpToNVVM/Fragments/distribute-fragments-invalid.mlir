// RUN: fp8-opt %s --split-input-file --fp8gemm-distribute-fragments --verify-diagnostics

func.func @not_partitioned() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{cannot be given to threads}}
      %0 = arith.constant dense<1.0> : vector<128x64xf32>
    }
  }
  return
}

// -----

func.func @not_a_consumer() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role storer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{cannot be given to threads}}
      %0 = arith.constant dense<1.0> : vector<64x64xf32>
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>
func.func @before_lower_rings(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.wait %ring : <2 x [!tile]>
      // expected-error @+1 {{each buffer and slot must come straight from a ring that has been through lower-rings}}
      %product_start = fp8gemm.mma.start %buffer[%n], %buffer[%n] : !tile, !tile -> <!piece>
      %product = fp8gemm.mma.wait %product_start : <!piece>
      fp8gemm.ring.release %slot
    }
  }
  return
}

// -----

func.func @half_a_block(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %zeros = arith.constant dense<0.0> : vector<64x64xf32>
      // expected-error @+1 {{its blocks must lie along the rows of a piece}}
      %largest = fp8gemm.block_max %zeros over columns : vector<64x64xf32>
    }
  }
  return
}
