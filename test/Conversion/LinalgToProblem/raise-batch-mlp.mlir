// Two layers on [B,S,K], each of which quantises its input, become three kernels.

// RUN: %mlir-opt %s --inline \
// RUN:   | fp8-opt --fp8gemm-raise=explain --fp8gemm-fuse-epilogue=explain --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=fp8gemm.quantize
// RUN: %compare %s inline 'inline,func.func(fp8gemm-raise,fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

// CHECK-LABEL: @mlp
//       CHECK: fp8gemm.quantize {{.*}} {min_amax = 9.99999974E-5 : f32}
//       CHECK: fp8gemm.matmul {{.*}} scales(%{{.*}}) {min_amax = 9.99999974E-5 : f32} epilogue
//       CHECK: fp8gemm.matmul {{.*}} ins(element

!tokens = tensor<?x?x256xf32>
!blocks = tensor<?x?x2x128xf32>
!data = tensor<?x?x256xf8E4M3FN>
!scales = tensor<?x?x2xf32>
!weights = tensor<256x256xf8E4M3FN>
#all = affine_map<(b, s, k) -> (b, s, k)>
#block = affine_map<(b, s, k) -> (b, s, k floordiv 128)>

func.func private @linear(%x: !tokens, %w: !weights) -> !tokens {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %floor = arith.constant 1.0e-4 : f32
  %largest = arith.constant 448.0 : f32
  %b = tensor.dim %x, %c0 : !tokens
  %s = tensor.dim %x, %c1 : !tokens
  %blocks = tensor.expand_shape %x [[0], [1], [2, 3]] output_shape [%b, %s, 2, 128] : !tokens into !blocks
  %no_scales = tensor.empty(%b, %s) : !scales
  %floors = linalg.fill ins(%floor : f32) outs(%no_scales : !scales) -> !scales
  %amax = linalg.reduce ins(%blocks : !blocks) outs(%floors : !scales) dimensions = [3]
      (%value: f32, %so_far: f32) {
    %magnitude = math.absf %value : f32
    %greater = arith.maximumf %magnitude, %so_far : f32
    linalg.yield %greater : f32
  }
  %scales = linalg.map ins(%amax : !scales) outs(%amax : !scales) (%value: f32, %_: f32) {
    %scale = arith.divf %value, %largest : f32
    linalg.yield %scale : f32
  }
  %no_data = tensor.empty(%b, %s) : !data
  %data = linalg.generic {indexing_maps = [#all, #block, #all],
                          iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %scales : !tokens, !scales) outs(%no_data : !data) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %value, %reciprocal : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !data

  %empty = tensor.empty(%b, %s) : !tokens
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !tokens) -> !tokens
  %result = linalg.generic {
      indexing_maps = [affine_map<(b, s, n, k) -> (b, s, k)>, affine_map<(b, s, n, k) -> (b, s, k floordiv 128)>,
                       affine_map<(b, s, n, k) -> (n, k)>, affine_map<(b, s, n, k) -> (b, s, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%data, %scales, %w : !data, !scales, !weights) outs(%zeros : !tokens) {
  ^bb0(%p: f8E4M3FN, %scale: f32, %q: f8E4M3FN, %sum: f32):
    %p32 = arith.extf %p : f8E4M3FN to f32
    %q32 = arith.extf %q : f8E4M3FN to f32
    %left = arith.mulf %p32, %scale : f32
    %next = math.fma %left, %q32, %sum : f32
    linalg.yield %next : f32
  } -> !tokens
  return %result : !tokens
}

// Largest values of 7 and 56 give scales that are powers of two, and so exact sums.
func.func private @clamp(%x: !tokens) -> !tokens {
  %0 = linalg.map ins(%x : !tokens) outs(%x : !tokens) (%value: f32, %_: f32) {
    %zero = arith.constant 0.0 : f32
    %largest = arith.constant 56.0 : f32
    %relu = arith.maximumf %value, %zero : f32
    %clamped = arith.minimumf %relu, %largest : f32
    linalg.yield %clamped : f32
  }
  return %0 : !tokens
}

func.func @mlp(%x: !tokens {data.sizes = [2, 3], data.most = 7}, %w1: !weights, %w2: !weights) -> !tokens {
  %first = call @linear(%x, %w1) : (!tokens, !weights) -> !tokens
  %hidden = call @clamp(%first) : (!tokens) -> !tokens
  %second = call @linear(%hidden, %w2) : (!tokens, !weights) -> !tokens
  %sum = linalg.add ins(%second, %x : !tokens, !tokens) outs(%second : !tokens) -> !tokens
  return %sum : !tokens
}
