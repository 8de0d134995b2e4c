// RUN: fp8-opt %s --split-input-file --verify-diagnostics

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

func.func @unaligned() {
  %zero = arith.constant 0 : i32
  %first = arith.constant 4 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
    // expected-error @+1 {{must start at a multiple of 8 from 0 to 32, not at 4}}
    %pending = fp8gemm.mma.start %tile[%zero], %tile[%first] : !tile, !tile -> <vector<64x32xf32>>
    fp8gemm.ring.release %slot
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

func.func @past_the_end() {
  %zero = arith.constant 0 : i32
  %first = arith.constant 40 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
    // expected-error @+1 {{from 0 to 32, not at 40}}
    %pending = fp8gemm.mma.start %tile[%zero], %tile[%first] : !tile, !tile -> <vector<64x32xf32>>
    fp8gemm.ring.release %slot
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

func.func @past_the_scales() {
  %zero = arith.constant 0 : i32
  %first = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
    // expected-error @+1 {{must start at a multiple of 32 from 0 to 32, not at 64}}
    %spread = fp8gemm.read_scales %scales[%first] run 1 over columns : !scales -> vector<64x32xf32>
    fp8gemm.ring.release %slot
  }
  return
}
