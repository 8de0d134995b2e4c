// D = gelu(A * B^T + bias). Neither needs code in the compiler: the epilogue is
// ordinary `arith` and `math` on one element.
func.func @bias_gelu(%a: tensor<?x512xf8E4M3FN>, %a_scales: tensor<?x4xf32>,
                     %b: tensor<256x512xf8E4M3FN>, %b_scales: tensor<2x4xf32>,
                     %bias: tensor<256xbf16> {fp8gemm.name = "bias"},
                     %d: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %result = fp8gemm.matmul
      a(%a : tensor<?x512xf8E4M3FN>) scales<1x128>(%a_scales : tensor<?x4xf32>)
      b(%b : tensor<256x512xf8E4M3FN>) scales<128x128>(%b_scales : tensor<2x4xf32>)
      ins(column %bias : tensor<256xbf16>)
      outs(%d : tensor<?x256xbf16>) {expected_m = 256}
      epilogue {
  ^bb0(%total: f32, %offset: bf16):
    %wide = arith.extf %offset : bf16 to f32
    %x = arith.addf %total, %wide : f32
    // gelu(x) = h + h * erf(x / sqrt(2)), with h = x / 2.
    %half = arith.constant 0.5 : f32
    %root_half = arith.constant 0.70710678 : f32
    %h = arith.mulf %x, %half : f32
    %scaled = arith.mulf %x, %root_half : f32
    %erf = math.erf %scaled : f32
    %gelu = math.fma %h, %erf, %h : f32
    fp8gemm.yield %gelu
  } -> tensor<?x256xbf16>
  return %result : tensor<?x256xbf16>
}
