// What the loops do not reach is sliced off, and what the kernels cannot index is tabulated.

// RUN: fp8-opt %s --fp8gemm-raise=explain --verify-diagnostics | FileCheck %s
// RUN: %compare %s "" 'func.func(fp8gemm-raise),fp8gemm-to-linalg'

!a = tensor<?x256xf8E4M3FN>
!b = tensor<136x256xf8E4M3FN>
!sb = tensor<2x2xf32>
!d = tensor<?x136xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#d = affine_map<(m, n, k) -> (m, n)>
#sa = affine_map<(m, n, k) -> (m, k floordiv 128)>
#sb = affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>

// CHECK-LABEL: @factor_of_a_dynamic_sequence
//       CHECK: fp8gemm.matmul
func.func @factor_of_a_dynamic_sequence(%a: tensor<2x?x16xf8E5M2>, %b: tensor<4x16xf8E5M2>, %s: tensor<?xf32>,
                                        %d: tensor<2x?x4xf32>) -> tensor<2x?x4xf32> attributes {data.size = 3} {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, s, n, k) -> (b, s, k)>, affine_map<(b, s, n, k) -> (n, k)>,
                       affine_map<(b, s, n, k) -> (s)>, affine_map<(b, s, n, k) -> (b, s, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%a, %b, %s : tensor<2x?x16xf8E5M2>, tensor<4x16xf8E5M2>, tensor<?xf32>) outs(%d : tensor<2x?x4xf32>) {
  ^bb0(%p: f8E5M2, %q: f8E5M2, %scale: f32, %sum: f32):
    %p32 = arith.extf %p : f8E5M2 to f32
    %q32 = arith.extf %q : f8E5M2 to f32
    %left = arith.mulf %p32, %scale : f32
    %next = math.fma %left, %q32, %sum : f32
    linalg.yield %next : f32
  } -> tensor<2x?x4xf32>
  return %0 : tensor<2x?x4xf32>
}

// CHECK-LABEL: @spare_scales
//       CHECK: fp8gemm.matmul
func.func @spare_scales(%a: !a, %sa: tensor<?x3xf32>, %b: !b, %sb: !sb, %d: !d) -> !d attributes {data.size = 3} {
  %0 = linalg.generic {indexing_maps = [#a, #sa, #b, #sb, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : !a, tensor<?x3xf32>, !b, !sb) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %left = arith.mulf %x32, %s : f32
    %right = arith.mulf %y32, %t : f32
    %next = math.fma %left, %right, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @part_of_k
//       CHECK: fp8gemm.matmul
func.func @part_of_k(%a: !a, %b: !b, %ones: tensor<128xf32>, %d: !d) -> !d attributes {data.size = 3} {
  %0 = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (k)>, affine_map<(m, n, k) -> (k)>, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%ones, %ones : tensor<128xf32>, tensor<128xf32>) outs(%d : !d) {
  ^bb0(%unused: f32, %also_unused: f32, %sum: f32):
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %k = linalg.index 2 : index
    %x = tensor.extract %a[%m, %k] : !a
    %y = tensor.extract %b[%n, %k] : !b
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %next = math.fma %x32, %y32, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}
