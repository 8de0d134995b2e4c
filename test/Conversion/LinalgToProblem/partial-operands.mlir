// A kernel refuses operands whose sizes disagree. So of a tensor that linalg reads in part, it gets that part.

// RUN: fp8-opt %s --fp8gemm-raise=explain --fp8gemm-fuse-epilogue --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg.
// RUN: %compare %s "" 'func.func(fp8gemm-raise)'

!a = tensor<?x128xf8E4M3FN>
!b = tensor<8x128xf8E4M3FN>
!d = tensor<?x8xf32>
!table = tensor<?x?xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#d = affine_map<(m, n, k) -> (m, n)>
#all = affine_map<(m, n) -> (m, n)>

// CHECK-LABEL: @factors_are_looked_up
//       CHECK: fp8gemm.matmul
func.func @factors_are_looked_up(%a: !a {data.sizes = [7]}, %sa: !table {data.sizes = [9, 2]}, %b: !b,
    %sb: !table {data.sizes = [2, 3]}, %weights: tensor<10xf32>, %alpha: tensor<f32>,
    %d: !d {data.sizes = [5]}) -> !d {
  %c128 = arith.constant 128 : index
  %0 = linalg.generic {indexing_maps = [#b, affine_map<(m, n, k) -> ()>, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%b, %alpha : !b, tensor<f32>) outs(%d : !d) {
  ^bb0(%y: f8E4M3FN, %factor: f32, %sum: f32):
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %k = linalg.index 2 : index
    %row = arith.divui %n, %c128 : index
    %block = arith.divui %k, %c128 : index
    %x = tensor.extract %a[%m, %k] : !a
    %s = tensor.extract %sa[%m, %block] : !table
    %t = tensor.extract %sb[%row, %block] : !table
    %weight = tensor.extract %weights[%m] : tensor<10xf32>
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %scaled = arith.mulf %x32, %s : f32
    %left = arith.mulf %scaled, %weight : f32
    %both = arith.mulf %t, %factor : f32
    %right = arith.mulf %y32, %both : f32
    %next = math.fma %left, %right, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @factor_is_one_row
//       CHECK: fp8gemm.matmul
func.func @factor_is_one_row(%a: !a, %rows: tensor<2x6xf32>, %b: !b, %d: !d) -> !d attributes {data.size = 6} {
  %0 = linalg.generic {indexing_maps = [#a, affine_map<(m, n, k) -> (0, m)>, #b, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %rows, %b : !a, tensor<2x6xf32>, !b) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %left = arith.mulf %x32, %s : f32
    %next = math.fma %left, %y32, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @inputs_of_an_epilogue
//       CHECK: fp8gemm.matmul {{.*}} row {{.*}}, row
func.func @inputs_of_an_epilogue(%a: !a, %b: !b, %rows: tensor<2x6xf32>, %table: tensor<?xf32> {data.sizes = [9]},
    %d: !d) -> !d attributes {data.size = 6} {
  %0 = linalg.contract indexing_maps = [#a, #b, #d] ins(%a, %b : !a, !b) outs(%d : !d) -> !d
  %1 = linalg.generic {indexing_maps = [affine_map<(m, n) -> (0, m)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<2x6xf32>) outs(%0 : !d) {
  ^bb0(%factor: f32, %x: f32):
    %m = linalg.index 0 : index
    %term = tensor.extract %table[%m] : tensor<?xf32>
    %product = arith.mulf %x, %factor : f32
    %difference = arith.subf %product, %term : f32
    linalg.yield %difference : f32
  } -> !d
  return %1 : !d
}

// CHECK-LABEL: @spare_blocks
//       CHECK: tensor.extract_slice %arg2[0, 0] [1, 1]
//       CHECK: fp8gemm.matmul
func.func @spare_blocks(%a: !a, %b: !b, %sb: !table {data.sizes = [2, 3]}, %d: !d) -> !d attributes {data.size = 6} {
  %0 = linalg.generic {indexing_maps = [#a, #b, affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %sb : !a, !b, !table) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %right = arith.mulf %y32, %t : f32
    %next = math.fma %x32, %right, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}
