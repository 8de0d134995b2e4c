// RUN: fp8-opt %s --fp8gemm-to-linalg --verify-diagnostics

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

func.func @gathered(%a: !a, %s: !s, %order: memref<8xi32>, %d: !d) {
  // expected-error @+1 {{is a view that only kernels can read}}
  %sorted = fp8gemm.gather_rows %a[%order] choices 1 : !a, memref<8xi32> -> !a
  fp8gemm.matmul a(%sorted : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  return
}
