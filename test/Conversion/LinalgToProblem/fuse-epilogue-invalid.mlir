// RUN: fp8-opt %s --fp8gemm-fuse-epilogue=required --split-input-file --verify-diagnostics

!a = tensor<4x128xf8E4M3FN>
!sa = tensor<4x1xf32>
!d = tensor<4x4xf32>

func.func @used_twice(%a: !a, %sa: !sa, %c: !d, %d: !d) -> (!d, !d) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%a : !a) scales<1x128>(%sa : !sa)
      outs(%c : !d) -> !d
  // expected-error @+1 {{cannot be folded into the matmul: a value between it and the matmul has another use}}
  %1 = linalg.abs ins(%0 : !d) outs(%d : !d) -> !d
  return %0, %1 : !d, !d
}

// -----

func.func @no_matmul(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{is no elementwise consumer of a matmul}}
  %0 = linalg.abs ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
