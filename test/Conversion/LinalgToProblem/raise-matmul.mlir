// RUN: fp8-opt %s --fp8gemm-raise=explain --fp8gemm-fuse-epilogue --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg.

// On data whose sums are exact, raising changes no bit.
// RUN: %compare %s "" 'func.func(fp8gemm-raise,fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<136x256xf8E4M3FN>
!sb = tensor<2x2xf32>
!d = tensor<?x136xf32>
#all = affine_map<(i, j) -> (i, j)>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#d = affine_map<(m, n, k) -> (m, n)>
#sa = affine_map<(m, n, k) -> (m, k floordiv 128)>
#sb = affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>

// CHECK-LABEL: @one_generic
//       CHECK: fp8gemm.matmul a(%arg0 : {{.*}}) scales<1x128>(%arg1 : {{.*}}) b(%arg2 : {{.*}}) scales<128x128>(%arg3 :
//  CHECK-SAME: outs(%arg4 : tensor<?x136xf32>) {accumulate} ->
// DOCS(raise): floordiv|linalg|bb0|arith|math|matmul
func.func @one_generic(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d attributes {data.size = 3} {
  %0 = linalg.generic {indexing_maps = [#a, #sa, #b, #sb, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : !a, !sa, !b, !sb) outs(%d : !d) {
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

// A's scales are repeated by a broadcast, B's are looked up, and the sum starts from a bias.
// CHECK-LABEL: @dequantise_first
//       CHECK: fp8gemm.matmul a(%arg0 : {{.*}}) scales<1x128>(%arg1 : {{.*}}) b(%arg2 : {{.*}}) scales<128x128>(%arg3 :
//  CHECK-SAME: ins(column %arg4 : tensor<136xf32>) outs(%arg5 : tensor<?x136xf32>) epilogue
//       CHECK:   arith.addf
//  CHECK-NEXT:   math.absf
func.func @dequantise_first(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: tensor<136xf32>, %d: !d) -> !d
    attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %m = tensor.dim %a, %c0 : !a
  %blocks = tensor.empty(%m) : tensor<?x2x128xf32>
  %repeated = linalg.broadcast ins(%sa : !sa) outs(%blocks : tensor<?x2x128xf32>) dimensions = [2]
  %scales = tensor.collapse_shape %repeated [[0], [1, 2]] : tensor<?x2x128xf32> into tensor<?x256xf32>
  %no_a = tensor.empty(%m) : tensor<?x256xf32>
  %wide = linalg.copy ins(%a : !a) outs(%no_a : tensor<?x256xf32>) -> tensor<?x256xf32>
  %left = linalg.mul ins(%wide, %scales : tensor<?x256xf32>, tensor<?x256xf32>)
      outs(%no_a : tensor<?x256xf32>) -> tensor<?x256xf32>

  %no_b = tensor.empty() : tensor<136x256xf32>
  %weights = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%b : !b) outs(%no_b : tensor<136x256xf32>) {
  ^bb0(%y: f8E4M3FN, %_: f32):
    %n = linalg.index 0 : index
    %k = linalg.index 1 : index
    %row = arith.divui %n, %c128 : index
    %column = affine.apply affine_map<(k) -> (k floordiv 128)>(%k)
    %scale = tensor.extract %sb[%row, %column] : !sb
    %y32 = arith.extf %y : f8E4M3FN to f32
    %scaled = arith.mulf %scale, %y32 : f32
    linalg.yield %scaled : f32
  } -> tensor<136x256xf32>
  %no_right = tensor.empty() : tensor<256x136xf32>
  %right = linalg.transpose ins(%weights : tensor<136x256xf32>) outs(%no_right : tensor<256x136xf32>)
      permutation = [1, 0]

  %no_d = tensor.empty(%m) : !d
  %start = linalg.broadcast ins(%bias : tensor<136xf32>) outs(%no_d : !d) dimensions = [0]
  %0 = linalg.matmul ins(%left, %right : tensor<?x256xf32>, tensor<256x136xf32>) outs(%start : !d) -> !d
  %1 = linalg.abs ins(%0 : !d) outs(%d : !d) -> !d
  return %1 : !d
}

// Two reductions, over blocks and within them. B's one scale is bf16, and a constant joins in.
// CHECK-LABEL: @in_blocks
//   CHECK-DAG: %[[A:.*]] = tensor.collapse_shape %arg0 {{\[}}[0], [1, 2]]
//   CHECK-DAG: %[[B:.*]] = tensor.collapse_shape %arg2 {{\[}}[0], [1, 2]]
//       CHECK: %[[SB:.*]] = linalg.copy
//       CHECK: fp8gemm.matmul a(%[[A]] : {{.*}}) scales<1x128>(%arg1 : {{.*}}) b(%[[B]] : {{.*}}) scales<?x?>(%[[SB]] :
//       CHECK:   arith.constant 4.0
func.func @in_blocks(%a: tensor<3x2x128xf8E5M2>, %sa: tensor<3x2xf32>, %b: tensor<8x2x128xf8E4M3FN>,
                     %sb: tensor<bf16>) -> tensor<3x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3x8xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(m, n, j, i) -> (m, j, i)>, affine_map<(m, n, j, i) -> (m, j)>,
                       affine_map<(m, n, j, i) -> (n, j, i)>, affine_map<(m, n, j, i) -> ()>,
                       affine_map<(m, n, j, i) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %sa, %b, %sb : tensor<3x2x128xf8E5M2>, tensor<3x2xf32>, tensor<8x2x128xf8E4M3FN>, tensor<bf16>)
      outs(%zeros : tensor<3x8xf32>) {
  ^bb0(%x: f8E5M2, %s: f32, %y: f8E4M3FN, %t: bf16, %sum: f32):
    %four = arith.constant 4.0 : f32
    %x32 = arith.extf %x : f8E5M2 to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %t32 = arith.extf %t : bf16 to f32
    %1 = arith.mulf %x32, %y32 : f32
    %2 = arith.mulf %1, %s : f32
    %3 = arith.mulf %2, %t32 : f32
    %4 = arith.mulf %3, %four : f32
    %next = arith.addf %sum, %4 : f32
    linalg.yield %next : f32
  } -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

// The tensor core wants B's rows along K. There are no scales.
// CHECK-LABEL: @plain_matmul
//       CHECK: %[[ONE:.*]] = arith.constant dense<1.0{{.*}}> : tensor<1x1xf32>
//       CHECK: %[[B:.*]] = linalg.transpose ins(%arg1 :
//       CHECK: fp8gemm.matmul a(%arg0 : {{.*}}) scales<?x?>(%[[ONE]] : {{.*}}) b(%[[B]] :
//  CHECK-SAME: outs(%arg2 : tensor<?x?xf32>) {unaligned_output} ->
func.func @plain_matmul(%a: !a, %b: tensor<256x?xf8E4M3FN>, %d: tensor<?x?xf32>) -> tensor<?x?xf32>
    attributes {data.size = 5} {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%d : tensor<?x?xf32>) -> tensor<?x?xf32>
  %0 = linalg.matmul ins(%a, %b : !a, tensor<256x?xf8E4M3FN>) outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
