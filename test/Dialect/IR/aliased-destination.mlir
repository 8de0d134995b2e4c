// RUN: fp8-opt %s --verify-diagnostics

!a = memref<1x128xf8E4M3FN>
!b = memref<1x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<1x1xf32>

func.func @into_its_scales(%a: !a, %b: !b, %s: !scale, %d: !d) {
  // expected-error @+1 {{cannot write to a memref that is also an input}}
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%s : !d)
  return
}
