// Activations of [B,S,K] are a matrix of B * S rows.

// RUN: fp8-opt %s --fp8gemm-raise=explain --fp8gemm-fuse-epilogue --verify-diagnostics | FileCheck %s
// RUN: %compare %s "" 'func.func(fp8gemm-raise,fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<?x3x256xf8E4M3FN>
!sa = tensor<?x3x2xf32>
!b = tensor<8x256xf8E4M3FN>
!d = tensor<?x3x8xf32>

// CHECK-LABEL: @one_generic
//   CHECK-NOT: linalg
//       CHECK: fp8gemm.matmul a(%{{.*}} : tensor<?x256xf8E4M3FN>) scales<1x128>(%{{.*}} : tensor<?x2xf32>)
//  CHECK-SAME: ins(column %arg3 :
//   CHECK-NOT: linalg
//       CHECK: tensor.expand_shape
func.func @one_generic(%a: !a, %sa: !sa, %b: !b, %bias: tensor<8xf32>, %d: !d) -> !d attributes {data.size = 2} {
  %start = linalg.broadcast ins(%bias : tensor<8xf32>) outs(%d : !d) dimensions = [0, 1]
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, s, n, k) -> (b, s, k)>, affine_map<(b, s, n, k) -> (b, s, k floordiv 128)>,
                       affine_map<(b, s, n, k) -> (n, k)>, affine_map<(b, s, n, k) -> (b, s, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b : !a, !sa, !b) outs(%start : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %left = arith.mulf %x32, %s : f32
    %next = math.fma %left, %y32, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

!x = tensor<2x3x16xf8E5M2>
!copies = tensor<2x16x4xf8E5M2>
!y = tensor<2x3x4xf32>

// CHECK-LABEL: @broadcast_weights
//   CHECK-NOT: linalg.batch_matmul
//       CHECK: fp8gemm.matmul a(%{{.*}} : tensor<6x16xf8E5M2>) {{.*}} {accumulate}
func.func @broadcast_weights(%x: !x, %w: tensor<16x4xf8E5M2>, %y: !y) -> !y {
  %empty = tensor.empty() : !copies
  %copies = linalg.broadcast ins(%w : tensor<16x4xf8E5M2>) outs(%empty : !copies) dimensions = [0]
  %0 = linalg.batch_matmul ins(%x, %copies : !x, !copies) outs(%y : !y) -> !y
  return %0 : !y
}

// A factor of each sequence is no input of an epilogue, and stays in linalg.
// CHECK-LABEL: @scale_of_a_sequence
//       CHECK: fp8gemm.matmul
//       CHECK: linalg.generic
func.func @scale_of_a_sequence(%x: !x, %w: tensor<4x16xf8E5M2>, %s: tensor<2xf32>, %y: !y) -> !y {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%y : !y) -> !y
  %0 = linalg.generic {
      indexing_maps = [affine_map<(n, k, s, b) -> (b, s, k)>, affine_map<(n, k, s, b) -> (n, k)>,
                       affine_map<(n, k, s, b) -> (b)>, affine_map<(n, k, s, b) -> (b, s, n)>],
      iterator_types = ["parallel", "reduction", "parallel", "parallel"]}
      ins(%x, %w, %s : !x, tensor<4x16xf8E5M2>, tensor<2xf32>) outs(%zeros : !y) {
  ^bb0(%p: f8E5M2, %q: f8E5M2, %scale: f32, %sum: f32):
    %p32 = arith.extf %p : f8E5M2 to f32
    %q32 = arith.extf %q : f8E5M2 to f32
    %left = arith.mulf %p32, %scale : f32
    %next = math.fma %left, %q32, %sum : f32
    linalg.yield %next : f32
  } -> !y
  return %0 : !y
}

!deep = tensor<?x3x2x16xf8E5M2>
!sums = tensor<?x3x2x4xf32>

// CHECK-LABEL: @three_dimensions_of_rows
//       CHECK: fp8gemm.matmul a(%{{.*}} : tensor<?x16xf8E5M2>)
func.func @three_dimensions_of_rows(%x: !deep, %w: tensor<4x16xf8E5M2>, %y: !sums) -> !sums
    attributes {data.size = 2} {
  %0 = linalg.contract indexing_maps = [affine_map<(a, b, c, n, k) -> (a, b, c, k)>,
      affine_map<(a, b, c, n, k) -> (n, k)>, affine_map<(a, b, c, n, k) -> (a, b, c, n)>]
      ins(%x, %w : !deep, tensor<4x16xf8E5M2>) outs(%y : !sums) -> !sums
  return %0 : !sums
}

!wide = tensor<2x3x16xf32>

// CHECK-LABEL: @dequantised_in_batches
//       CHECK: fp8gemm.matmul a(%arg0 :
func.func @dequantised_in_batches(%x: tensor<6x16xf8E5M2>, %w: tensor<16x4xf8E5M2>, %y: tensor<6x4xf32>)
    -> tensor<6x4xf32> {
  %batches = tensor.expand_shape %x [[0, 1], [2]] output_shape [2, 3, 16] : tensor<6x16xf8E5M2> into !x
  %empty = tensor.empty() : !wide
  %wide = linalg.copy ins(%batches : !x) outs(%empty : !wide) -> !wide
  %rows = tensor.collapse_shape %wide [[0, 1], [2]] : !wide into tensor<6x16xf32>
  %0 = linalg.matmul ins(%rows, %w : tensor<6x16xf32>, tensor<16x4xf8E5M2>)
      outs(%y : tensor<6x4xf32>) -> tensor<6x4xf32>
  return %0 : tensor<6x4xf32>
}
