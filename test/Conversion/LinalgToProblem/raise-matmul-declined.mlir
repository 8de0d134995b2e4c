// RUN: fp8-opt %s --fp8gemm-raise=explain --verify-diagnostics | FileCheck %s --check-prefix=STRICT
// RUN: fp8-opt %s --fp8gemm-raise=ignore-rounding | FileCheck %s --implicit-check-not=fp8gemm

// STRICT-NOT: fp8gemm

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

func.func @not_fp8(%a: tensor<4x16xf32>, %b: tensor<16x4xf32>, %d: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-remark @+1 {{operand 0 is not FP8 data times scales: the search stopped at argument 0, of f32}}
  %0 = linalg.matmul ins(%a, %b : tensor<4x16xf32>, tensor<16x4xf32>)
      outs(%d : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

func.func @doubles(%a: tensor<4x16xf8E5M2>, %b: tensor<16x4xf8E5M2>, %d: tensor<4x4xf64>) -> tensor<4x4xf64> {
  // expected-remark @+1 {{it does not work in bf16, f16 or f32}}
  %0 = linalg.matmul ins(%a, %b : tensor<4x16xf8E5M2>, tensor<16x4xf8E5M2>)
      outs(%d : tensor<4x4xf64>) -> tensor<4x4xf64>
  return %0 : tensor<4x4xf64>
}

func.func @two_vectors(%a: tensor<16xf8E5M2>, %d: tensor<f32>) -> tensor<f32> {
  // expected-remark @+1 {{its result is not one matrix}}
  %0 = linalg.dot ins(%a, %a : tensor<16xf8E5M2>, tensor<16xf8E5M2>) outs(%d : tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

func.func @rows_in_common(%a: tensor<4x4x16xf8E5M2>, %d: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-remark @+1 {{its FP8 operands are not indexed as those of a matmul}}
  %0 = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, n, k)>, affine_map<(m, n, k) -> (n, m, k)>, #d]
      ins(%a, %a : tensor<4x4x16xf8E5M2>, tensor<4x4x16xf8E5M2>) outs(%d : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

func.func @blocks_may_be_spare(%a: tensor<?x?x128xf8E4M3FN>, %b: !b, %d: !d) -> !d {
  // expected-remark @+1 {{it sums over only a part of its operands}}
  %0 = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k floordiv 128, k mod 128)>, #b, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<?x?x128xf8E4M3FN>, !b) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %next = math.fma %x32, %y32, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

!deep = tensor<2x2x?x16xf8E5M2>

func.func @three_dimensions_of_rows(%a: !deep, %b: tensor<4x16xf8E5M2>, %d: tensor<2x2x?x4xf32>) -> tensor<2x2x?x4xf32> {
  // expected-remark @+1 {{M has more than two dimensions, and an inner one is dynamic}}
  %0 = linalg.contract indexing_maps = [affine_map<(b, h, s, n, k) -> (b, h, s, k)>, affine_map<(b, h, s, n, k) -> (n, k)>,
                                        affine_map<(b, h, s, n, k) -> (b, h, s, n)>]
      ins(%a, %b : !deep, tensor<4x16xf8E5M2>) outs(%d : tensor<2x2x?x4xf32>) -> tensor<2x2x?x4xf32>
  return %0 : tensor<2x2x?x4xf32>
}

func.func @factor_of_a_dynamic_sequence(%a: tensor<2x?x16xf8E5M2>, %b: tensor<4x16xf8E5M2>, %s: tensor<2xf32>,
                                        %d: tensor<2x?x4xf32>) -> tensor<2x?x4xf32> {
  // expected-remark @+1 {{a scale varies with B alone of a dynamic [B,S]}}
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, s, n, k) -> (b, s, k)>, affine_map<(b, s, n, k) -> (n, k)>,
                       affine_map<(b, s, n, k) -> (b)>, affine_map<(b, s, n, k) -> (b, s, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%a, %b, %s : tensor<2x?x16xf8E5M2>, tensor<4x16xf8E5M2>, tensor<2xf32>) outs(%d : tensor<2x?x4xf32>) {
  ^bb0(%p: f8E5M2, %q: f8E5M2, %scale: f32, %sum: f32):
    %p32 = arith.extf %p : f8E5M2 to f32
    %q32 = arith.extf %q : f8E5M2 to f32
    %left = arith.mulf %p32, %scale : f32
    %next = math.fma %left, %q32, %sum : f32
    linalg.yield %next : f32
  } -> tensor<2x?x4xf32>
  return %0 : tensor<2x?x4xf32>
}

func.func @unaligned(%a: tensor<4x1368xf8E5M2>, %b: tensor<1368x4xf8E5M2>, %d: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-remark @+1 {{K is 1368, so rows do not start on 16-byte boundaries}}
  %0 = linalg.matmul ins(%a, %b : tensor<4x1368xf8E5M2>, tensor<1368x4xf8E5M2>)
      outs(%d : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

func.func @dynamic_k(%a: tensor<4x?xf8E5M2>, %b: tensor<?x4xf8E5M2>, %d: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-remark @+1 {{K is dynamic}}
  %0 = linalg.matmul ins(%a, %b : tensor<4x?xf8E5M2>, tensor<?x4xf8E5M2>)
      outs(%d : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

func.func @blocks_of_16(%a: !a, %sa: tensor<?x16xf32>, %b: !b, %sb: !sb, %d: !d) -> !d {
  // expected-remark @+1 {{a factor varies along K in blocks of 16, but the kernels' scale blocks are at least 32 wide}}
  %0 = linalg.generic {indexing_maps = [#a, affine_map<(m, n, k) -> (m, k floordiv 16)>, #b, #sb, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : !a, tensor<?x16xf32>, !b, !sb) outs(%d : !d) {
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

func.func @zero_point(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  // expected-remark @+1 {{its terms are not just products: the search stopped at 'arith.subf', of f32}}
  %0 = linalg.generic {indexing_maps = [#a, #sa, #b, #sb, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : !a, !sa, !b, !sb) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %t: f32, %sum: f32):
    %x32 = arith.extf %x : f8E4M3FN to f32
    %y32 = arith.extf %y : f8E4M3FN to f32
    %left = arith.subf %x32, %s : f32
    %right = arith.mulf %y32, %t : f32
    %next = math.fma %left, %right, %sum : f32
    linalg.yield %next : f32
  } -> !d
  return %0 : !d
}

// CHECK-LABEL: @rounds
//       CHECK: fp8gemm.matmul {{.*}} outs(%arg2 : tensor<4x4xbf16>) {accumulate}
func.func @rounds(%a: tensor<4x16xf8E5M2>, %b: tensor<16x4xf8E5M2>, %d: tensor<4x4xbf16>) -> tensor<4x4xbf16> {
  // expected-remark @+1 {{it rounds its operands or its sum to 16 bits}}
  %0 = linalg.matmul ins(%a, %b : tensor<4x16xf8E5M2>, tensor<16x4xf8E5M2>)
      outs(%d : tensor<4x4xbf16>) -> tensor<4x4xbf16>
  return %0 : tensor<4x4xbf16>
}

func.func @sums_along_the_result(%a: tensor<16x16xf8E5M2>, %d: tensor<16x16xf32>) -> tensor<16x16xf32> {
  // expected-remark @+1 {{its result is not one matrix}}
  %0 = linalg.generic {indexing_maps = [#a, #b, #a], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a : tensor<16x16xf8E5M2>, tensor<16x16xf8E5M2>) outs(%d : tensor<16x16xf32>) {
  ^bb0(%x: f8E5M2, %y: f8E5M2, %sum: f32):
    %x32 = arith.extf %x : f8E5M2 to f32
    %y32 = arith.extf %y : f8E5M2 to f32
    %next = math.fma %x32, %y32, %sum : f32
    linalg.yield %next : f32
  } -> tensor<16x16xf32>
  return %0 : tensor<16x16xf32>
}

!small = tensor<16x16xf8E5M2>
!square = tensor<16x16xf32>

func.func @unaligned_slices(%ragged: tensor<16x24xf8E5M2>, %wide: tensor<16x32xf8E5M2>, %b: !small,
                            %column: index, %d: !square) -> !square {
  %a0 = tensor.extract_slice %ragged[0, 0] [16, 16] [1, 1] : tensor<16x24xf8E5M2> to !small
  // expected-remark @+1 {{an operand is a slice whose rows may not start on 16-byte boundaries}}
  %0 = linalg.matmul ins(%a0, %b : !small, !small) outs(%d : !square) -> !square
  %a1 = tensor.extract_slice %wide[0, 8] [16, 16] [1, 1] : tensor<16x32xf8E5M2> to !small
  // expected-remark @+1 {{an operand is a slice}}
  %1 = linalg.matmul ins(%a1, %b : !small, !small) outs(%0 : !square) -> !square
  %a2 = tensor.extract_slice %wide[0, 0] [16, 16] [1, 2] : tensor<16x32xf8E5M2> to !small
  // expected-remark @+1 {{an operand is a slice}}
  %2 = linalg.matmul ins(%a2, %b : !small, !small) outs(%1 : !square) -> !square
  %a3 = tensor.extract_slice %wide[0, %column] [16, 16] [1, 1] : tensor<16x32xf8E5M2> to !small
  // expected-remark @+1 {{an operand is a slice}}
  %3 = linalg.matmul ins(%a3, %b : !small, !small) outs(%2 : !square) -> !square
  return %3 : !square
}

// Both are multiples of 16, but their quotient is not.
func.func @quotient_as_offset(%wide: tensor<16x64xf8E5M2>, %b: !small, %d: !square) -> !square {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %0 = scf.for %i = %c0 to %c64 step %c16 iter_args(%so_far = %d) -> !square {
    %column = affine.apply affine_map<(i) -> (i floordiv 16)>(%i)
    %a = tensor.extract_slice %wide[0, %column] [16, 16] [1, 1] : tensor<16x64xf8E5M2> to !small
    // expected-remark @+1 {{an operand is a slice}}
    %next = linalg.matmul ins(%a, %b : !small, !small) outs(%so_far : !square) -> !square
    scf.yield %next : !square
  }
  return %0 : !square
}

func.func @convolution(%x: tensor<1x?x16xf8E5M2>, %w: tensor<1x16x4xf8E5M2>, %y: tensor<1x?x4xf32>)
    -> tensor<1x?x4xf32> {
  // expected-remark @+1 {{as in a convolution, an operand may be longer than the dynamic result}}
  %0 = linalg.conv_1d_nwc_wcf ins(%x, %w : tensor<1x?x16xf8E5M2>, tensor<1x16x4xf8E5M2>)
      outs(%y : tensor<1x?x4xf32>) -> tensor<1x?x4xf32>
  return %0 : tensor<1x?x4xf32>
}

func.func @weights_may_be_wider(%a: !small, %b: tensor<16x?xf8E5M2>, %s: tensor<f32>, %d: !square) -> !square {
  // expected-remark @+1 {{an operand is a slice}}
  %0 = linalg.generic {indexing_maps = [#a, affine_map<(m, n, k) -> ()>, #d],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %s : !small, tensor<f32>) outs(%d : !square) {
  ^bb0(%x: f8E5M2, %scale: f32, %sum: f32):
    %n = linalg.index 1 : index
    %k = linalg.index 2 : index
    %y = tensor.extract %b[%n, %k] : tensor<16x?xf8E5M2>
    %x32 = arith.extf %x : f8E5M2 to f32
    %y32 = arith.extf %y : f8E5M2 to f32
    %left = arith.mulf %x32, %scale : f32
    %next = math.fma %left, %y32, %sum : f32
    linalg.yield %next : f32
  } -> !square
  return %0 : !square
}
