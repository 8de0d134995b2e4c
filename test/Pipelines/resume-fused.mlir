// RUN: python3 %S/Inputs/resume.py %s | FileCheck %s
// CHECK: describe-problem is the same
// CHECK: outline-kernels is the same
// CHECK: --fp8gemm-lower-to-nvvm is the same

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<640x256xf8E4M3FN>
!sb = memref<5x2xf32>
!bias = memref<320xbf16>
!d = memref<?x320xf8E4M3FN>
!sd = memref<?x3xf32>

func.func @gated(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: !bias, %d: !d, %sd: !sd) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(column %bias : !bias) outs(%d : !d) scales(%sd : !sd)
      {gated, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2, unroll = 2, store_stages = 1, dynamic = true, halve_tail = true>} epilogue {
  ^bb0(%gate: f32, %up: f32, %narrow: bf16):
    %wide = arith.extf %narrow : bf16 to f32
    %biased = arith.addf %gate, %wide : f32
    %open = math.tanh %biased fastmath<afn> : f32
    %product = arith.mulf %open, %up : f32
    fp8gemm.yield %product
  }
  return
}
