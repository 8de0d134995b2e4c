// Four experts, whose tokens are packed with no padding. `%ends` holds the row
// at which each expert's tokens end, and is read on the device only.
func.func @moe(%a: tensor<?x512xf8E4M3FN>, %a_scales: tensor<?x4xf32>,
               %b: tensor<4x256x512xf8E4M3FN>, %b_scales: tensor<4x2x4xf32>,
               %ends: tensor<4xi32>, %d: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %result = fp8gemm.grouped_matmul
      a(%a : tensor<?x512xf8E4M3FN>) scales<1x128>(%a_scales : tensor<?x4xf32>)
      b(%b : tensor<4x256x512xf8E4M3FN>) scales<128x128>(%b_scales : tensor<4x2x4xf32>)
      groups<offsets>(%ends : tensor<4xi32>)
      outs(%d : tensor<?x256xbf16>) {expected_m = 96} -> tensor<?x256xbf16>
  return %result : tensor<?x256xbf16>
}
