// A two-layer MLP with FP8 weights, in upstream dialects alone. It compiles to three kernels:
// one quantises the tokens, and each layer is one more.

!tokens = tensor<?x256xf32>
!blocks = tensor<?x2x128xf32>
!data = tensor<?x2x128xf8E4M3FN>
!scales = tensor<?x2xf32>
!weights = tensor<256x256xf8E4M3FN>
!weight_scales = tensor<2x2xf32>
!bias = tensor<256xf32>

#matrix = affine_map<(i, j) -> (i, j)>
#element = affine_map<(m, block, i) -> (m, block, i)>
#block = affine_map<(m, block, i) -> (m, block)>

// To FP8, with a scale for each 128 values of a token.
func.func private @quantize(%x: !tokens) -> (!data, !scales) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %floor = arith.constant 1.0e-30 : f32
  %largest = arith.constant 448.0 : f32
  %m = tensor.dim %x, %c0 : !tokens
  %blocks = tensor.expand_shape %x [[0], [1, 2]] output_shape [%m, 2, 128] : !tokens into !blocks

  %no_scales = tensor.empty(%m) : !scales
  %floors = linalg.fill ins(%floor : f32) outs(%no_scales : !scales) -> !scales
  %amax = linalg.reduce ins(%blocks : !blocks) outs(%floors : !scales) dimensions = [2]
      (%value: f32, %so_far: f32) {
    %magnitude = math.absf %value : f32
    %greater = arith.maximumf %magnitude, %so_far : f32
    linalg.yield %greater : f32
  }
  %scales = linalg.map ins(%amax : !scales) outs(%no_scales : !scales) (%value: f32, %_: f32) {
    %scale = arith.divf %value, %largest : f32
    linalg.yield %scale : f32
  }

  %no_data = tensor.empty(%m) : !data
  %data = linalg.generic {indexing_maps = [#element, #block, #element],
                          iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%blocks, %scales : !blocks, !scales) outs(%no_data : !data) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %value, %reciprocal : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !data
  return %data, %scales : !data, !scales
}

// x * transpose(w) + bias, by dequantising both and then multiplying.
func.func private @linear(%x: !tokens, %w: !weights, %w_scales: !weight_scales, %bias: !bias,
                          %out: !tokens) -> !tokens {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : !tokens
  %data, %scales = call @quantize(%x) : (!tokens) -> (!data, !scales)

  %no_blocks = tensor.empty(%m) : !blocks
  %blocks = linalg.generic {indexing_maps = [#element, #block, #element],
                            iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%data, %scales : !data, !scales) outs(%no_blocks : !blocks) {
  ^bb0(%value: f8E4M3FN, %scale: f32, %_: f32):
    %wide = arith.extf %value : f8E4M3FN to f32
    %scaled = arith.mulf %wide, %scale : f32
    linalg.yield %scaled : f32
  } -> !blocks
  %a = tensor.collapse_shape %blocks [[0], [1, 2]] : !blocks into !tokens

  %no_b = tensor.empty() : tensor<256x256xf32>
  %b = linalg.generic {
      indexing_maps = [#matrix, affine_map<(n, k) -> (n floordiv 128, k floordiv 128)>,
                       affine_map<(n, k) -> (k, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%w, %w_scales : !weights, !weight_scales) outs(%no_b : tensor<256x256xf32>) {
  ^bb0(%value: f8E4M3FN, %scale: f32, %_: f32):
    %wide = arith.extf %value : f8E4M3FN to f32
    %scaled = arith.mulf %wide, %scale : f32
    linalg.yield %scaled : f32
  } -> tensor<256x256xf32>

  %start = linalg.broadcast ins(%bias : !bias) outs(%out : !tokens) dimensions = [0]
  %result = linalg.matmul ins(%a, %b : !tokens, tensor<256x256xf32>) outs(%start : !tokens) -> !tokens
  return %result : !tokens
}

func.func @mlp(%x: !tokens, %w1: !weights, %s1: !weight_scales, %b1: !bias,
               %w2: !weights, %s2: !weight_scales, %b2: !bias, %out: memref<?x256xf32>)
    attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : !tokens

  %scratch = tensor.empty(%m) : !tokens
  %first = call @linear(%x, %w1, %s1, %b1, %scratch)
      : (!tokens, !weights, !weight_scales, !bias, !tokens) -> !tokens
  %hidden = linalg.map ins(%first : !tokens) outs(%scratch : !tokens) (%value: f32, %_: f32) {
    %relu = arith.maximumf %value, %zero : f32
    linalg.yield %relu : f32
  }

  %y = bufferization.to_tensor %out restrict writable : memref<?x256xf32> to !tokens
  %second = call @linear(%hidden, %w2, %s2, %b2, %y)
      : (!tokens, !weights, !weight_scales, !bias, !tokens) -> !tokens
  bufferization.materialize_in_destination %second in writable %out
      : (!tokens, memref<?x256xf32>) -> ()
  return
}
