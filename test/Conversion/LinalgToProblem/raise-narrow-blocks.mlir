// RUN: fp8-opt %s --fp8gemm-raise | FileCheck %s
// RUN: %compare %s "" "func.func(fp8gemm-raise)"

!a = tensor<5x160xf8E4M3FN>
!b = tensor<72x160xf8E5M2>
!d = tensor<5x72xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#d = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: @stored
// CHECK: scales<1x32>(%arg1 : {{.*}} scales<64x64>(%arg3 :
func.func @stored(%a: !a, %sa: tensor<5x5xf32>, %b: !b, %sb: tensor<2x3xf32>, %d: !d) -> !d {
  %0 = linalg.generic {indexing_maps = [#a, affine_map<(m, n, k) -> (m, k floordiv 32)>, #b,
                                        affine_map<(m, n, k) -> (n floordiv 64, k floordiv 64)>, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : !a, tensor<5x5xf32>, !b, tensor<2x3xf32>) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E5M2, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E5M2 to f32
    %left = arith.mulf %x32, %s : f32
    %right = arith.mulf %y32, %t : f32
    %next = math.fma %left, %right, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// Blocks of 96 are computed into blocks of 32.
// CHECK-LABEL: @computed
// CHECK: scales<1x32>(%{{[0-9]+}} : tensor<5x5xf32>)
func.func @computed(%a: !a, %sa: tensor<5x2xf32>, %b: !b, %d: !d) -> !d {
  %0 = linalg.generic {indexing_maps = [#a, affine_map<(m, n, k) -> (m, k floordiv 96)>, #b, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b : !a, tensor<5x2xf32>, !b) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E5M2, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E5M2 to f32
    %left = arith.mulf %x32, %s : f32
    %next = math.fma %left, %y32, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}
