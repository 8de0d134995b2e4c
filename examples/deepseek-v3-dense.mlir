// The attention output projection of DeepSeek-V3: 128 heads of 128 values, back
// to the hidden size of 7168. `fp8-compile --m` overrides the expected tokens.
!a = tensor<?x16384xf8E4M3FN>
!a_scales = tensor<?x128xf32>
!b = tensor<7168x16384xf8E4M3FN>
!b_scales = tensor<56x128xf32>
!d = tensor<?x7168xbf16>

func.func @o_proj(%a: !a, %a_scales: !a_scales, %b: !b, %b_scales: !b_scales, %d: !d) -> !d {
  %result = fp8gemm.matmul
      a(%a : !a) scales<1x128>(%a_scales : !a_scales)
      b(%b : !b) scales<128x128>(%b_scales : !b_scales)
      outs(%d : !d) {expected_m = 4096} -> !d
  return %result : !d
}
