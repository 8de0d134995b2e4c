// RUN: fp8-opt %s --fp8gemm-raise=explain --verify-diagnostics | FileCheck %s --check-prefixes=CHECK,STRICT
// RUN: fp8-opt %s --fp8gemm-raise=ignore-rounding | FileCheck %s --check-prefixes=CHECK,LOOSE
// RUN: %compare %s "" 'func.func(fp8gemm-raise),fp8gemm-to-linalg'

// A maximum that starts at NaN is no amax.
// RUN: sed 's/^  %%zero = arith.constant 0.0/  %%zero = arith.constant 0x7FC00000/' %s \
// RUN:   | fp8-opt --fp8gemm-raise=ignore-rounding | FileCheck %s --check-prefix=NAN
// NAN: @exact
// NAN-NOT: fp8gemm
// NAN: @divides_and_clamps

!x = tensor<3x256xbf16>
!blocks = tensor<3x2x128xbf16>
!q = tensor<3x256xf8E4M3FN>
!s = tensor<3x2xf32>
#all = affine_map<(i, j) -> (i, j)>
#block = affine_map<(i, j) -> (i, j floordiv 128)>

// CHECK-LABEL: @exact
//   CHECK-NOT: linalg
//       CHECK: %[[R:.*]]:2 = fp8gemm.quantize x(%arg0 : {{.*}} scales<1x128>{{.*}} {min_amax = 9.99999974E-5 : f32}
//  CHECK-NEXT: return %[[R]]#0, %[[R]]#1
func.func @exact(%x: !x {data.most = 200}, %y: !x) -> (!q, !s) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %floor = arith.constant 1.0e-4 : f32
  %largest = arith.constant 448.0 : f32
  %blocks = tensor.expand_shape %x [[0], [1, 2]] output_shape [3, 2, 128] : !x into !blocks
  %no_s = tensor.empty() : !s
  %zeros = linalg.fill ins(%zero : f32) outs(%no_s : !s) -> !s
  %amax = linalg.reduce ins(%blocks : !blocks) outs(%zeros : !s) dimensions = [2] (%value: bf16, %so_far: f32) {
    %wide = arith.extf %value : bf16 to f32
    %magnitude = math.absf %wide : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %s = linalg.map ins(%amax : !s) outs(%no_s : !s) (%value: f32, %_: f32) {
    %floored = arith.maximumf %value, %floor : f32
    %scale = arith.divf %floored, %largest : f32
    linalg.yield %scale : f32
  }
  %no_q = tensor.empty() : !q
  %q = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %s : !x, !s) outs(%no_q : !q) {
  ^bb0(%value: bf16, %scale: f32, %_: f8E4M3FN):
    %wide = arith.extf %value : bf16 to f32
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %reciprocal, %wide : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !q
  return %q, %s : !q, !s
}

// CHECK-LABEL: @divides_and_clamps
//  STRICT-NOT: fp8gemm
//       LOOSE: fp8gemm.quantize
func.func @divides_and_clamps(%x: !x {data.most = 200}, %y: !x) -> (!q, !s) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %floor = arith.constant 1.0e-4 : f32
  %largest = arith.constant 448.0 : f32
  %blocks = tensor.expand_shape %x [[0], [1, 2]] output_shape [3, 2, 128] : !x into !blocks
  %no_s = tensor.empty() : !s
  %zeros = linalg.fill ins(%zero : f32) outs(%no_s : !s) -> !s
  %amax = linalg.reduce ins(%blocks : !blocks) outs(%zeros : !s) dimensions = [2] (%value: bf16, %so_far: f32) {
    %wide = arith.extf %value : bf16 to f32
    %magnitude = math.absf %wide : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %s = linalg.map ins(%amax : !s) outs(%no_s : !s) (%value: f32, %_: f32) {
    %floored = arith.maximumf %value, %floor : f32
    %scale = arith.divf %floored, %largest : f32
    linalg.yield %scale : f32
  }
  %no_q = tensor.empty() : !q
  // expected-remark @+1 {{it rounds otherwise}}
  %q = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %s : !x, !s) outs(%no_q : !q) {
  ^bb0(%value: bf16, %scale: f32, %_: f8E4M3FN):
    %wide = arith.extf %value : bf16 to f32
    %quotient = arith.divf %wide, %scale : f32
    %scaled = arith.minimumf %quotient, %largest : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !q
  return %q, %s : !q, !s
}

// CHECK-LABEL: @scale_of_another_tensor
//   CHECK-NOT: fp8gemm
func.func @scale_of_another_tensor(%x: !x {data.most = 200}, %y: !x {data.most = 400}) -> (!q, !s) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %floor = arith.constant 1.0e-4 : f32
  %largest = arith.constant 448.0 : f32
  %blocks = tensor.expand_shape %y [[0], [1, 2]] output_shape [3, 2, 128] : !x into !blocks
  %no_s = tensor.empty() : !s
  %zeros = linalg.fill ins(%zero : f32) outs(%no_s : !s) -> !s
  %amax = linalg.reduce ins(%blocks : !blocks) outs(%zeros : !s) dimensions = [2] (%value: bf16, %so_far: f32) {
    %wide = arith.extf %value : bf16 to f32
    %magnitude = math.absf %wide : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %s = linalg.map ins(%amax : !s) outs(%no_s : !s) (%value: f32, %_: f32) {
    %floored = arith.maximumf %value, %floor : f32
    %scale = arith.divf %floored, %largest : f32
    linalg.yield %scale : f32
  }
  %no_q = tensor.empty() : !q
  // expected-remark @+1 {{it is not x scaled by the largest magnitude}}
  %q = linalg.generic {indexing_maps = [#all, #block, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %s : !x, !s) outs(%no_q : !q) {
  ^bb0(%value: bf16, %scale: f32, %_: f8E4M3FN):
    %wide = arith.extf %value : bf16 to f32
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %reciprocal, %wide : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !q
  return %q, %s : !q, !s
}

// A conversion with no maximum is plain elementwise arithmetic.
// CHECK-LABEL: @conversion
//   CHECK-NOT: fp8gemm
func.func @conversion(%x: tensor<64xf32>, %q: tensor<64xf8E5M2>) -> tensor<64xf8E5M2> {
  %0 = linalg.copy ins(%x : tensor<64xf32>) outs(%q : tensor<64xf8E5M2>) -> tensor<64xf8E5M2>
  return %0 : tensor<64xf8E5M2>
}

!some = tensor<?x128xf8E4M3FN>

// The result may have fewer rows than x.
// CHECK-LABEL: @some_rows
//   CHECK-NOT: fp8gemm
func.func private @some_rows(%x: tensor<?x128xf32>, %no_s: tensor<?xf32>, %no_q: !some) -> !some {
  %one = arith.constant 1.0 : f32
  %largest = arith.constant 448.0 : f32
  %floor = linalg.fill ins(%one : f32) outs(%no_s : tensor<?xf32>) -> tensor<?xf32>
  %amax = linalg.reduce ins(%x : tensor<?x128xf32>) outs(%floor : tensor<?xf32>) dimensions = [1]
      (%value: f32, %so_far: f32) {
    %magnitude = math.absf %value : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %s = linalg.map ins(%amax : tensor<?xf32>) outs(%no_s : tensor<?xf32>) (%value: f32, %_: f32) {
    %scale = arith.divf %value, %largest : f32
    linalg.yield %scale : f32
  }
  // expected-remark @+1 {{it is not x scaled by the largest magnitude}}
  %q = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%no_q : !some) {
  ^bb0(%_: f8E4M3FN):
    %row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %value = tensor.extract %x[%row, %column] : tensor<?x128xf32>
    %scale = tensor.extract %s[%row] : tensor<?xf32>
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %value, %reciprocal : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !some
  return %q : !some
}

!one = tensor<3x128xf8E4M3FN>

// With static sizes it has not.
// CHECK-LABEL: @one_block
//       CHECK: fp8gemm.quantize
func.func @one_block(%x: tensor<3x128xf32> {data.most = 200}, %no_s: tensor<3xf32>, %no_q: !one) -> !one {
  %one = arith.constant 1.0 : f32
  %largest = arith.constant 448.0 : f32
  %floor = linalg.fill ins(%one : f32) outs(%no_s : tensor<3xf32>) -> tensor<3xf32>
  %amax = linalg.reduce ins(%x : tensor<3x128xf32>) outs(%floor : tensor<3xf32>) dimensions = [1]
      (%value: f32, %so_far: f32) {
    %magnitude = math.absf %value : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %s = linalg.map ins(%amax : tensor<3xf32>) outs(%no_s : tensor<3xf32>) (%value: f32, %_: f32) {
    %scale = arith.divf %value, %largest : f32
    linalg.yield %scale : f32
  }
  %q = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%no_q : !one) {
  ^bb0(%_: f8E4M3FN):
    %row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %value = tensor.extract %x[%row, %column] : tensor<3x128xf32>
    %scale = tensor.extract %s[%row] : tensor<3xf32>
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %value, %reciprocal : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !one
  return %q : !one
}

// CHECK-LABEL: @spare_scales
//       CHECK: fp8gemm.quantize
func.func @spare_scales(%x: tensor<3x128xf32> {data.most = 200}, %no_s: tensor<3xf32>, %no_q: !one) -> !one {
  %one = arith.constant 1.0 : f32
  %largest = arith.constant 448.0 : f32
  %floor = linalg.fill ins(%one : f32) outs(%no_s : tensor<3xf32>) -> tensor<3xf32>
  %amax = linalg.reduce ins(%x : tensor<3x128xf32>) outs(%floor : tensor<3xf32>) dimensions = [1]
      (%value: f32, %so_far: f32) {
    %magnitude = math.absf %value : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %no_more = tensor.empty() : !s
  %s = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%amax : tensor<3xf32>) outs(%no_more : !s) {
  ^bb0(%value: f32, %_: f32):
    %scale = arith.divf %value, %largest : f32
    linalg.yield %scale : f32
  } -> !s
  %first = arith.constant 0 : index
  %q = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%no_q : !one) {
  ^bb0(%_: f8E4M3FN):
    %row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %value = tensor.extract %x[%row, %column] : tensor<3x128xf32>
    %scale = tensor.extract %s[%row, %first] : !s
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %value, %reciprocal : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !one
  return %q : !one
}

!tokens = tensor<2x3x128xf32>
!each = tensor<2x3xf32>
!data = tensor<2x3x128xf8E4M3FN>
#three = affine_map<(b, s, k) -> (b, s, k)>

// The rows are B * S, since x has them so.
// CHECK-LABEL: @one_block_of_each_token
//       CHECK: fp8gemm.quantize x(%arg0 : tensor<6x128xf32>)
func.func @one_block_of_each_token(%rows: tensor<6x128xf32> {data.most = 200}, %no_s: !each, %no_q: !data) -> !data {
  %one = arith.constant 1.0 : f32
  %largest = arith.constant 448.0 : f32
  %x = tensor.expand_shape %rows [[0, 1], [2]] output_shape [2, 3, 128] : tensor<6x128xf32> into !tokens
  %floor = linalg.fill ins(%one : f32) outs(%no_s : !each) -> !each
  %amax = linalg.reduce ins(%x : !tokens) outs(%floor : !each) dimensions = [2] (%value: f32, %so_far: f32) {
    %magnitude = math.absf %value : f32
    %greater = arith.maxnumf %so_far, %magnitude : f32
    linalg.yield %greater : f32
  }
  %s = linalg.map ins(%amax : !each) outs(%no_s : !each) (%value: f32, %_: f32) {
    %scale = arith.divf %value, %largest : f32
    linalg.yield %scale : f32
  }
  %q = linalg.generic {indexing_maps = [#three, affine_map<(b, s, k) -> (b, s)>, #three],
                       iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %s : !tokens, !each) outs(%no_q : !data) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %reciprocal = arith.divf %one, %scale : f32
    %scaled = arith.mulf %value, %reciprocal : f32
    %rounded = arith.truncf %scaled : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !data
  return %q : !data
}
