// The same sum, with its loops and its scales laid out in other ways.

// RUN: fp8-opt %s --fp8gemm-raise=explain --fp8gemm-fuse-epilogue --verify-diagnostics | FileCheck %s
// RUN: %compare %s "" 'func.func(fp8gemm-raise,fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<3x256xf8E4M3FN>
!b = tensor<256x256xf8E4M3FN>
!sa = tensor<3x2xf32>
!sb = tensor<2x2xf32>
!d = tensor<3x256xf32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#d = affine_map<(m, n, k) -> (m, n)>
#all = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @scales_after_each_block
//   CHECK-NOT: linalg
//       CHECK: fp8gemm.matmul a(%arg0 {{.*}} scales<1x128>(%arg1 {{.*}} b(%arg2 {{.*}} scales<128x128>(%arg3
//   CHECK-NOT: linalg
func.func @scales_after_each_block(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %zeros = arith.constant dense<0.0> : tensor<2x3x256xf32>
  %x = tensor.expand_shape %a [[0], [1, 2]] output_shape [3, 2, 128] : !a into tensor<3x2x128xf8E4M3FN>
  %y = tensor.expand_shape %b [[0], [1, 2]] output_shape [256, 2, 128] : !b into tensor<256x2x128xf8E4M3FN>
  %dots = linalg.contract indexing_maps = [affine_map<(j, m, n, k) -> (m, j, k)>,
      affine_map<(j, m, n, k) -> (n, j, k)>, affine_map<(j, m, n, k) -> (j, m, n)>]
      ins(%x, %y : tensor<3x2x128xf8E4M3FN>, tensor<256x2x128xf8E4M3FN>)
      outs(%zeros : tensor<2x3x256xf32>) -> tensor<2x3x256xf32>
  %empty = tensor.empty() : tensor<3x256x2xf32>
  %both = linalg.generic {indexing_maps = [#a, affine_map<(m, n, j) -> (n floordiv 128, j)>,
      affine_map<(m, n, j) -> (m, n, j)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%sa, %sb : !sa, !sb) outs(%empty : tensor<3x256x2xf32>) {
  ^bb0(%s: f32, %t: f32, %_: f32):
    %product = arith.mulf %s, %t : f32
    linalg.yield %product : f32
  } -> tensor<3x256x2xf32>
  %0 = linalg.contract indexing_maps = [affine_map<(m, n, j) -> (j, m, n)>, affine_map<(m, n, j) -> (m, n, j)>, #d]
      ins(%dots, %both : tensor<2x3x256xf32>, tensor<3x256x2xf32>) outs(%d : !d) -> !d
  return %0 : !d
}

!tiles = tensor<2x2x128x128xf32>
!split = tensor<2x128x2x128xf32>

// CHECK-LABEL: @weight_as_a_list_of_blocks
//   CHECK-NOT: linalg
//       CHECK: fp8gemm.matmul {{.*}} b(%arg1 {{.*}} scales<128x128>(%arg2
//   CHECK-NOT: linalg
func.func @weight_as_a_list_of_blocks(%a: !a, %b: !b, %sb: !sb, %d: !d) -> !d {
  %split = tensor.expand_shape %b [[0, 1], [2, 3]] output_shape [2, 128, 2, 128] : !b into tensor<2x128x2x128xf8E4M3FN>
  %no_tiles = tensor.empty() : tensor<2x2x128x128xf8E4M3FN>
  %tiles = linalg.transpose ins(%split : tensor<2x128x2x128xf8E4M3FN>)
      outs(%no_tiles : tensor<2x2x128x128xf8E4M3FN>) permutation = [0, 2, 1, 3]
  %list = tensor.collapse_shape %tiles [[0, 1], [2, 3]] : tensor<2x2x128x128xf8E4M3FN> into tensor<4x16384xf8E4M3FN>
  %scales = tensor.collapse_shape %sb [[0, 1]] : !sb into tensor<4xf32>
  %no_list = tensor.empty() : tensor<4x16384xf32>
  %scaled = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (i)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%list, %scales : tensor<4x16384xf8E4M3FN>, tensor<4xf32>) outs(%no_list : tensor<4x16384xf32>) {
  ^bb0(%y: f8E4M3FN, %t: f32, %_: f32):
    %wide = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %wide, %t : f32
    linalg.yield %product : f32
  } -> tensor<4x16384xf32>
  %again = tensor.expand_shape %scaled [[0, 1], [2, 3]] output_shape [2, 2, 128, 128] : tensor<4x16384xf32> into !tiles
  %no_split = tensor.empty() : !split
  %back = linalg.transpose ins(%again : !tiles) outs(%no_split : !split) permutation = [0, 2, 1, 3]
  %w = tensor.collapse_shape %back [[0, 1], [2, 3]] : !split into tensor<256x256xf32>
  %0 = linalg.contract indexing_maps = [#a, #b, #d] ins(%a, %w : !a, tensor<256x256xf32>) outs(%d : !d) -> !d
  return %0 : !d
}

// As upstream's elementwise fusion leaves it, and with K's inner loop first.
// CHECK-LABEL: @n_and_k_in_two_loops
//   CHECK-NOT: linalg
//       CHECK: fp8gemm.matmul a(%arg0 {{.*}} b(%arg1 {{.*}} scales<128x128>(%arg2
func.func @n_and_k_in_two_loops(%a: !a, %b: !b, %sb: !sb, %d: tensor<3x2x128xf32>) -> tensor<3x2x128xf32> {
  %x = tensor.expand_shape %a [[0], [1, 2]] output_shape [3, 2, 128] : !a into tensor<3x2x128xf8E4M3FN>
  %y = tensor.expand_shape %b [[0, 1], [2, 3]] output_shape [2, 128, 2, 128] : !b into tensor<2x128x2x128xf8E4M3FN>
  %0 = linalg.generic {indexing_maps = [affine_map<(m, i, n, k, j) -> (m, j, k)>,
      affine_map<(m, i, n, k, j) -> (i, n, j, k)>, affine_map<(m, i, n, k, j) -> (i, j)>,
      affine_map<(m, i, n, k, j) -> (m, i, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%x, %y, %sb : tensor<3x2x128xf8E4M3FN>, tensor<2x128x2x128xf8E4M3FN>, !sb) outs(%d : tensor<3x2x128xf32>) {
  ^bb0(%left: f8E4M3FN, %right: f8E4M3FN, %t: f32, %sum: f32):
    %left32 = arith.extf %left : f8E4M3FN to f32
    %right32 = arith.extf %right : f8E4M3FN to f32
    %scaled = arith.mulf %right32, %t : f32
    %next = math.fma %left32, %scaled, %sum : f32
    linalg.yield %next : f32
  } -> tensor<3x2x128xf32>
  return %0 : tensor<3x2x128xf32>
}

// The scales are repeated, looked up by a tensor of indices, and cut to a short last block.
// CHECK-LABEL: @slice_of_indexed_scales
//   CHECK-NOT: linalg
//       CHECK: fp8gemm.matmul {{.*}} b(%arg1 {{.*}} scales<128x128>(%arg2
func.func @slice_of_indexed_scales(%a: !a, %b: tensor<136x256xf8E4M3FN>, %sb: !sb, %d: tensor<3x136xf32>)
    -> tensor<3x136xf32> {
  %zero = arith.constant 0 : i64
  %two = arith.constant 2 : i64
  %side = arith.constant 128.0 : f64
  %no_blocks = tensor.empty() : tensor<256xi64>
  %blocks = linalg.map outs(%no_blocks : tensor<256xi64>) (%_: i64) {
    %i = linalg.index 0 : index
    %integer = arith.index_cast %i : index to i64
    %real = arith.sitofp %integer : i64 to f64
    %quotient = arith.divf %real, %side : f64
    %floor = math.floor %quotient : f64
    %block = arith.fptosi %floor : f64 to i64
    linalg.yield %block : i64
  }
  %no_scales = tensor.empty() : tensor<256x256xf32>
  %repeated = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%blocks, %blocks : tensor<256xi64>, tensor<256xi64>) outs(%no_scales : tensor<256x256xf32>) {
  ^bb0(%down: i64, %across: i64, %_: f32):
    %is_negative = arith.cmpi slt, %down, %zero : i64
    %wrapped = arith.addi %down, %two : i64
    %picked = arith.select %is_negative, %wrapped, %down : i64
    %row = arith.index_cast %picked : i64 to index
    %column = arith.index_cast %across : i64 to index
    %scale = tensor.extract %sb[%row, %column] : !sb
    linalg.yield %scale : f32
  } -> tensor<256x256xf32>
  %scales = tensor.extract_slice %repeated[0, 0] [136, 256] [1, 1] : tensor<256x256xf32> to tensor<136x256xf32>
  %0 = linalg.generic {indexing_maps = [#a, #b, #b, #d], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %scales : !a, tensor<136x256xf8E4M3FN>, tensor<136x256xf32>) outs(%d : tensor<3x136xf32>) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %scaled = arith.mulf %y32, %t : f32
    %next = math.fma %x32, %scaled, %sum : f32
    linalg.yield %next : f32
  } -> tensor<3x136xf32>
  return %0 : tensor<3x136xf32>
}

// Blocks of 64x128, which are negated after they are repeated.
// CHECK-LABEL: @scales_that_are_computed
//       CHECK: %[[TABLE:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<256x2xf32>)
//       CHECK: fp8gemm.matmul {{.*}} b(%arg1 {{.*}} scales<1x128>(%[[TABLE]]
func.func @scales_that_are_computed(%a: !a, %b: !b, %sb: tensor<4x2xf32>, %d: !d) -> !d {
  %0 = linalg.generic {indexing_maps = [#a, #b, affine_map<(m, n, k) -> (n floordiv 64, k floordiv 128)>, #d],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %sb : !a, !b, tensor<4x2xf32>) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %negated = arith.negf %t : f32
    %scaled = arith.mulf %y32, %negated : f32
    %next = math.fma %x32, %scaled, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @blocks_that_straddle
//   CHECK-NOT: fp8gemm
func.func private @blocks_that_straddle(%a: !a, %b: !b, %sb: tensor<3xf32>, %d: !d) -> !d {
  // expected-remark @+1 {{a factor varies along K within the kernels' scale blocks: the search stopped at argument 2, of f32}}
  %0 = linalg.generic {indexing_maps = [#a, #b, affine_map<(m, n, k) -> ((k + 32) floordiv 128)>, #d],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %sb : !a, !b, tensor<3xf32>) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %scaled = arith.mulf %y32, %t : f32
    %next = math.fma %x32, %scaled, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @scale_of_neither
//   CHECK-NOT: fp8gemm
func.func private @scale_of_neither(%a: !a, %b: !b, %s: tensor<3x256x2xf32>, %d: !d) -> !d {
  // expected-remark @+1 {{a factor varies along both operands' rows}}
  %0 = linalg.generic {indexing_maps = [#a, #b, affine_map<(m, n, k) -> (m, n, k floordiv 128)>, #d],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %s : !a, !b, tensor<3x256x2xf32>) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %scaled = arith.mulf %y32, %t : f32
    %next = math.fma %x32, %scaled, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @one_row
//       CHECK: fp8gemm.matmul a(%{{.*}} : tensor<1x256xf8E4M3FN>)
func.func @one_row(%x: tensor<256xf8E4M3FN>, %b: !b, %y: tensor<256xf32>) -> tensor<256xf32> {
  %0 = linalg.matvec ins(%b, %x : !b, tensor<256xf8E4M3FN>) outs(%y : tensor<256xf32>) -> tensor<256xf32>
  return %0 : tensor<256xf32>
}

!heads = tensor<2x?x16xf8E4M3FN>
!weights = tensor<2x8x16xf8E4M3FN>
!out = tensor<2x?x8xf32>
#three = affine_map<(g, m, n) -> (g, m, n)>

// CHECK-LABEL: @batch_with_an_epilogue
//   CHECK-NOT: linalg
//       CHECK: fp8gemm.batch_matmul a(%arg0 {{.*}} b(%arg1 {{.*}} column %arg2 : tensor<2x8xf32>)
//   CHECK-NOT: linalg
func.func @batch_with_an_epilogue(%a: !heads, %b: !weights, %bias: tensor<2x8xf32>, %d: !out) -> !out
    attributes {data.size = 5} {
  %0 = linalg.contract indexing_maps = [affine_map<(g, m, n, k) -> (g, m, k)>,
      affine_map<(g, m, n, k) -> (g, n, k)>, affine_map<(g, m, n, k) -> (g, m, n)>]
      ins(%a, %b : !heads, !weights) outs(%d : !out) -> !out
  %1 = linalg.generic {indexing_maps = [affine_map<(g, m, n) -> (g, n)>, #three],
      iterator_types = ["parallel", "parallel", "parallel"]} ins(%bias : tensor<2x8xf32>) outs(%0 : !out) {
  ^bb0(%term: f32, %total: f32):
    %difference = arith.subf %total, %term : f32
    linalg.yield %difference : f32
  } -> !out
  return %1 : !out
}

// CHECK-LABEL: @batch_in_the_middle
//       CHECK: fp8gemm.batch_matmul a(%{{.*}} : tensor<2x5x16xf8E4M3FN>) {{.*}} b(%arg1
func.func @batch_in_the_middle(%a: tensor<5x2x16xf8E4M3FN>, %b: !weights, %d: tensor<5x2x8xf32>) -> tensor<5x2x8xf32> {
  %0 = linalg.contract indexing_maps = [affine_map<(g, m, n, k) -> (m, g, k)>,
      affine_map<(g, m, n, k) -> (g, n, k)>, affine_map<(g, m, n, k) -> (m, g, n)>]
      ins(%a, %b : tensor<5x2x16xf8E4M3FN>, !weights) outs(%d : tensor<5x2x8xf32>) -> tensor<5x2x8xf32>
  return %0 : tensor<5x2x8xf32>
}
