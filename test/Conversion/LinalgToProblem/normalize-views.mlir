// The consumers of a matmul go back to its own shape, and so fold into it.

// RUN: fp8-opt %s --fp8gemm-normalize --fp8gemm-fuse-epilogue \
// RUN:   | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=fp8gemm.quantize
// RUN: %compare %s fp8gemm-to-linalg 'func.func(fp8gemm-normalize,fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<3x128xf8E4M3FN>
!b = tensor<256x128xf8E4M3FN>
!split = tensor<3x2x128xf32>
!q = tensor<6x128xf8E4M3FN>
!s = tensor<6x1xf32>
#all = affine_map<(i, j, k) -> (i, j, k)>

// CHECK: fp8gemm.matmul {{.*}} ins(column {{.*}} outs(%{{.*}} : tensor<3x256xf8E4M3FN>)
func.func @split_columns(%a: !a, %b: !b, %s: tensor<1x1xf32>, %bias: tensor<2x128xf32>) -> (!q, !s) {
  %no_d = tensor.empty() : tensor<3x256xf32>
  %d = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : tensor<1x1xf32>) b(%b : !b) scales<?x?>(%s : tensor<1x1xf32>)
      outs(%no_d : tensor<3x256xf32>) -> tensor<3x256xf32>
  %split = tensor.expand_shape %d [[0], [1, 2]] output_shape [3, 2, 128] : tensor<3x256xf32> into !split
  %empty = tensor.empty() : !split
  %biased = linalg.generic {indexing_maps = [#all, affine_map<(i, j, k) -> (j, k)>, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%split, %bias : !split, tensor<2x128xf32>) outs(%empty : !split) {
  ^bb0(%total: f32, %term: f32, %_: f32):
    %sum = arith.addf %total, %term : f32
    linalg.yield %sum : f32
  } -> !split
  %rows = tensor.collapse_shape %biased [[0, 1], [2]] : !split into tensor<6x128xf32>
  %no_q = tensor.empty() : !q
  %no_s = tensor.empty() : !s
  %0:2 = fp8gemm.quantize x(%rows : tensor<6x128xf32>) outs(%no_q : !q) scales<1x128>(%no_s : !s) -> !q, !s
  return %0#0, %0#1 : !q, !s
}
