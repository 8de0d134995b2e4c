// RUN: fp8-opt %s --fp8gemm-unroll-k --verify-diagnostics

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

func.func @unsigned_bounds(%tile: !tile, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 4> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{cannot be unrolled unless its bounds are signed}}
      scf.for unsigned %k = %c0 to %n step %c128 : i32 {
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
      }
    }
  }
  return
}
