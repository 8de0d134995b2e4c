// The IR after any step gives the same artifact, for packed weights and narrow scales of E8M0.

// RUN: python3 %S/Inputs/resume.py %s | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=tile --verify-roundtrip \
// RUN:   | FileCheck %s --check-prefix=TILE
// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=partition-tile --verify-roundtrip \
// RUN:   | FileCheck %s --check-prefix=WARP

// CHECK: describe-problem is the same
// CHECK: outline-kernels is the same
// CHECK: --fp8gemm-lower-to-nvvm is the same

// TILE: %[[WORDS:.*]] = fp8gemm.load {{.*}} as b {{.*}} -> vector<64x16xi32>
// TILE-COUNT-2: fp8gemm.load_scales <1x64>
// TILE: %[[EXPONENTS:.*]] = fp8gemm.load_scales <1x128> {{.*}} -> vector<64xi32>
// TILE: %[[B:.*]] = fp8gemm.unpack<mxfp4> %[[WORDS]] exponents(%[[EXPONENTS]]
// TILE: fp8gemm.scaled_dot {{.*}} rhs(%[[B]] : vector<64x128xf8E5M2>) {{.*}}) depth 64
// TILE: fp8gemm.scaled_dot {{.*}} from 64 depth 64

// WARP: fp8gemm.role consumer
// WARP: fp8gemm.mma.start_packed<mxfp4> {{.*}} exponents({{.*}}) depth 64
// WARP: fp8gemm.mma.start_packed<mxfp4> {{.*}} from 64 depth 64

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x4xf8E8M0FNU>
!b = tensor<384x32xi32>
!sb = tensor<384x2xi32>
!d = tensor<?x384xbf16>

func.func @packed(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x64>(%sa : !sa)
      b(%b : !b) packed<mxfp4> scales<1x128>(%sb : !sb) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 16, tile_n = 64, stages = 3, swap = true>} -> !d
  return %0 : !d
}
