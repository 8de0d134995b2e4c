// FP8 activations times MXFP4 weights, which `fp8gemm.pack_weights` has packed.
// B is 256x1024, with eight weights in each i32.
func.func @mxfp4(%a: tensor<?x1024xf8E4M3FN>, %a_scales: tensor<?x8xf32>,
                 %b: tensor<256x128xi32>, %b_scales: tensor<256x8xi32>,
                 %d: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %result = fp8gemm.matmul
      a(%a : tensor<?x1024xf8E4M3FN>) scales<1x128>(%a_scales : tensor<?x8xf32>)
      b(%b : tensor<256x128xi32>) packed<mxfp4> scales<1x128>(%b_scales : tensor<256x8xi32>)
      outs(%d : tensor<?x256xbf16>) {expected_m = 16} -> tensor<?x256xbf16>
  return %result : tensor<?x256xbf16>
}
