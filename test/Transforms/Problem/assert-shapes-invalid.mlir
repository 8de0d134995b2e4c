// RUN: fp8-opt %s --split-input-file --fp8gemm-assert-shapes --verify-diagnostics

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>
func.func @on_tensors(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{must go through one-shot-bufferize before assert-shapes}}
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) -> !d
  return
}
