// A whole expert layer: eight experts, of which each token has chosen two.
// Each expert is down(silu(gate(x)) * up(x)), and `%w1` holds its 128 gate rows
// and then its 128 up rows. Nothing here sorts the tokens. The compiler adds
// that for the numbers of tokens at which it pays.
!tokens = tensor<?x256xbf16>
!quantized = tensor<?x256xf8E4M3FN>
!hidden = tensor<?x2x128xf8E4M3FN>

func.func @experts(%x: !tokens, %ids: tensor<?x2xi32>, %weights: tensor<?x2xf32>,
                   %w1: tensor<8x256x256xf8E4M3FN>, %w1_scales: tensor<8x2x2xf32>,
                   %w2: tensor<8x256x128xf8E4M3FN>, %w2_scales: tensor<8x2x1xf32>,
                   %out: !tokens) -> !tokens {
  // What passes between the ops lives in the launch's workspace.
  %first = arith.constant 0 : index
  %count = tensor.dim %x, %first : !tokens
  %data = tensor.empty(%count) : !quantized
  %data_scales = tensor.empty(%count) : tensor<?x2xf32>
  %h = tensor.empty(%count) : !hidden
  %h_scales = tensor.empty(%count) : tensor<?x2x1xf32>

  %a:2 = fp8gemm.quantize x(%x : !tokens)
      outs(%data : !quantized) scales<1x128>(%data_scales : tensor<?x2xf32>)
      -> !quantized, tensor<?x2xf32>

  %hidden:2 = fp8gemm.dispatch_matmul
      a(%a#0 : !quantized) scales<1x128>(%a#1 : tensor<?x2xf32>)
      b(%w1 : tensor<8x256x256xf8E4M3FN>) scales<128x128>(%w1_scales : tensor<8x2x2xf32>)
      ids(%ids : tensor<?x2xi32>)
      outs(%h : !hidden) scales(%h_scales : tensor<?x2x1xf32>) {gated}
      epilogue {
  ^bb0(%gate: f32, %up: f32):
    // silu(x) = y + y * tanh(y), with y = x / 2. `afn` allows the hardware's tanh.
    %half = arith.constant 0.5 : f32
    %y = arith.mulf %gate, %half : f32
    %tanh = math.tanh %y fastmath<afn> : f32
    %silu = math.fma %y, %tanh, %y : f32
    %product = arith.mulf %silu, %up : f32
    fp8gemm.yield %product
  } -> !hidden, tensor<?x2x1xf32>

  %result = fp8gemm.combine_matmul
      a(%hidden#0 : !hidden) scales<1x128>(%hidden#1 : tensor<?x2x1xf32>)
      b(%w2 : tensor<8x256x128xf8E4M3FN>) scales<128x128>(%w2_scales : tensor<8x2x1xf32>)
      ids(%ids : tensor<?x2xi32>) weights(%weights : tensor<?x2xf32>)
      outs(%out : !tokens) {round_terms} -> !tokens
  return %result : !tokens
}
