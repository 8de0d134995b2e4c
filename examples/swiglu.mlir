// The first half of an expert layer, in one kernel. Each of four experts has
// its weights as checkpoints store them: 256 gate rows, then 256 up rows. The
// result, silu(gate) * up, is FP8 with 1x128 scales, as the next matmul takes it.
!tokens = tensor<?x512xf8E4M3FN>
!weights = tensor<4x512x512xf8E4M3FN>
!hidden = tensor<?x256xf8E4M3FN>

func.func @swiglu(%a: !tokens, %a_scales: tensor<?x4xf32>,
                  %b: !weights, %b_scales: tensor<4x4x4xf32>, %ends: tensor<4xi32>,
                  %d: !hidden, %d_scales: tensor<?x2xf32>) -> (!hidden, tensor<?x2xf32>) {
  %result:2 = fp8gemm.grouped_matmul
      a(%a : !tokens) scales<1x128>(%a_scales : tensor<?x4xf32>)
      b(%b : !weights) scales<128x128>(%b_scales : tensor<4x4x4xf32>)
      groups<offsets>(%ends : tensor<4xi32>)
      outs(%d : !hidden) scales(%d_scales : tensor<?x2xf32>) {gated, expected_m = 96}
      epilogue {
  ^bb0(%gate: f32, %up: f32):
    // silu(x) = h + h * tanh(h), with h = x / 2. `afn` allows the hardware's tanh.
    %half = arith.constant 0.5 : f32
    %h = arith.mulf %gate, %half : f32
    %tanh = math.tanh %h fastmath<afn> : f32
    %silu = math.fma %h, %tanh, %h : f32
    %product = arith.mulf %silu, %up : f32
    fp8gemm.yield %product
  } -> !hidden, tensor<?x2xf32>
  return %result#0, %result#1 : !hidden, tensor<?x2xf32>
}
