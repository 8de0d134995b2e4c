// PyTorch's linear layer on [B,S,K], where both B and S are dynamic.

// RUN: fp8-opt %s --fp8gemm-raise=explain --fp8gemm-fuse-epilogue --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=tensor.reshape
// RUN: %compare %s 'func.func(fp8gemm-normalize)' 'func.func(fp8gemm-raise,fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<?x?x256xf8E4M3FN>
!sa = tensor<?x?x2xf32>
!b = tensor<8x256xf8E4M3FN>
!blocks = tensor<?x?x2x128xf32>
!d = tensor<?x?x8xbf16>
#all = affine_map<(b, s, j, k) -> (b, s, j, k)>

// CHECK: fp8gemm.matmul {{.*}} scales<1x128>{{.*}} -> tensor<?x8xbf16>
func.func @linear(%a: !a {data.sizes = [2, 3]}, %sa: !sa {data.sizes = [2, 3]}, %w: !b) -> !d {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %b = tensor.dim %a, %c0 : !a
  %s = tensor.dim %a, %c1 : !a
  %m = arith.muli %b, %s : index
  %in_blocks = tensor.from_elements %b, %s, %c2, %c128 : tensor<4xindex>
  %x = tensor.reshape %a(%in_blocks) : (!a, tensor<4xindex>) -> tensor<?x?x2x128xf8E4M3FN>
  %no_blocks = tensor.empty(%b, %s) : !blocks
  %scaled = linalg.generic {indexing_maps = [#all, affine_map<(b, s, j, k) -> (b, s, j)>, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x, %sa : tensor<?x?x2x128xf8E4M3FN>, !sa) outs(%no_blocks : !blocks) {
  ^bb0(%value: f8E4M3FN, %scale: f32, %_: f32):
    %wide = arith.extf %value : f8E4M3FN to f32
    %product = arith.mulf %wide, %scale : f32
    linalg.yield %product : f32
  } -> !blocks
  %in_rows = tensor.from_elements %m, %c256 : tensor<2xindex>
  %rows = tensor.reshape %scaled(%in_rows) : (!blocks, tensor<2xindex>) -> tensor<?x256xf32>
  %no_sums = tensor.empty(%m) : tensor<?x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%no_sums : tensor<?x8xf32>) -> tensor<?x8xf32>
  %sums = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
      affine_map<(m, n, k) -> (m, n)>] ins(%rows, %w : tensor<?x256xf32>, !b) outs(%zeros : tensor<?x8xf32>) -> tensor<?x8xf32>
  %inferred = arith.divsi %m, %b : index
  %in_tokens = tensor.from_elements %b, %inferred, %c8 : tensor<3xindex>
  %tokens = tensor.reshape %sums(%in_tokens) : (tensor<?x8xf32>, tensor<3xindex>) -> tensor<?x?x8xf32>
  %no_d = tensor.empty(%b, %s) : !d
  %d = linalg.copy ins(%tokens : tensor<?x?x8xf32>) outs(%no_d : !d) -> !d
  return %d : !d
}
