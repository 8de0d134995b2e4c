// Uneven FP8 groups get the same schedule whatever the card's bandwidth.

// RUN: fp8-compile %s --emit=table --target=sm_90a > %t
// RUN: fp8-compile %s --emit=table --target=sm_90a,bandwidth=2800 | diff - %t

func.func @masked(
    %a: tensor<32x?x7168xf8E4M3FN>, %a_scales: tensor<32x?x56xf32>,
    %b: tensor<32x4096x7168xf8E4M3FN>, %b_scales: tensor<32x32x56xf32>,
    %counts: tensor<32xi32>, %d: tensor<32x?x4096xbf16>) -> tensor<32x?x4096xbf16> {
  %result = fp8gemm.grouped_matmul
      a(%a : tensor<32x?x7168xf8E4M3FN>) scales<1x128>(%a_scales : tensor<32x?x56xf32>)
      b(%b : tensor<32x4096x7168xf8E4M3FN>) scales<128x128>(%b_scales : tensor<32x32x56xf32>)
      groups<masked>(%counts : tensor<32xi32>) outs(%d : tensor<32x?x4096xbf16>) -> tensor<32x?x4096xbf16>
  return %result : tensor<32x?x4096xbf16>
}
