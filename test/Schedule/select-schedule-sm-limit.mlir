// RUN: fp8-opt %s --fp8gemm-select-schedule=sm-limit=3 --verify-diagnostics
// RUN: not fp8-opt %s --fp8gemm-lower-to-nvgpu=sm-limit=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: the SM limit is -1; pass a positive number, or 0 for all SMs

// A limit of the whole chip is none.
// RUN: fp8-opt %s --fp8gemm-select-schedule=sm-limit=132 | FileCheck %s
// CHECK: split_k = 4
// CHECK: ctas_per_sm = 2

!a = memref<64x1024xf8E4M3FN>
!s = memref<64x8xf32>
!d = memref<64x64xf32>

func.func @cluster(%a: !a, %s: !s, %d: !d) {
  // expected-error @+1 {{impossible schedule: a cluster of 4 CTAs exceeds the SM limit of 3}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, split_k = 4>}
  return
}

func.func @shared_sms(%a: !a, %s: !s, %d: !d) {
  // expected-error @+1 {{impossible schedule: under an SM limit ctas_per_sm must be 1}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, ctas_per_sm = 2>}
  return
}
