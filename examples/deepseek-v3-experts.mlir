// The gate and up projections, 2048 wide each, of 8 of DeepSeek-V3's routed
// experts. Their tokens are packed with no padding, about 512 for each.
!a = tensor<?x7168xf8E4M3FN>
!a_scales = tensor<?x56xf32>
!b = tensor<8x4096x7168xf8E4M3FN>
!b_scales = tensor<8x32x56xf32>
!d = tensor<?x4096xbf16>

func.func @gate_up(%a: !a, %a_scales: !a_scales, %b: !b, %b_scales: !b_scales,
                   %ends: tensor<8xi32>, %d: !d) -> !d {
  %result = fp8gemm.grouped_matmul
      a(%a : !a) scales<1x128>(%a_scales : !a_scales)
      b(%b : !b) scales<128x128>(%b_scales : !b_scales)
      groups<offsets>(%ends : tensor<8xi32>)
      outs(%d : !d) {expected_m = 512} -> !d
  return %result : !d
}
