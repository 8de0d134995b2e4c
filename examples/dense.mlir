// D = A * B^T, scaled as in DeepSeek-V3: one scale for each 1x128 block of the
// activations and each 128x128 block of the weights. M is known at run time.
func.func @dense(%a: tensor<?x1024xf8E4M3FN>, %a_scales: tensor<?x8xf32>,
                 %b: tensor<256x1024xf8E4M3FN>, %b_scales: tensor<2x8xf32>,
                 %d: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %result = fp8gemm.matmul
      a(%a : tensor<?x1024xf8E4M3FN>) scales<1x128>(%a_scales : tensor<?x8xf32>)
      b(%b : tensor<256x1024xf8E4M3FN>) scales<128x128>(%b_scales : tensor<2x8xf32>)
      outs(%d : tensor<?x256xbf16>) {expected_m = 256} -> tensor<?x256xbf16>
  return %result : tensor<?x256xbf16>
}
