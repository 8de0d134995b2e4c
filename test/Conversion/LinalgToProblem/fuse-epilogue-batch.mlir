// Consumers that see the matmul's rows as [B,S].

// RUN: fp8-opt %s --fp8gemm-fuse-epilogue=explain --verify-diagnostics | FileCheck %s

// Folding changes no bit, whether the result is computed by linalg or by kernels.
// RUN: %compare %s fp8gemm-to-linalg 'func.func(fp8gemm-fuse-epilogue),fp8gemm-to-linalg'
// RUN: env FP8GEMM_DEVICE=emulator %compare %s fp8gemm-to-linalg ""

// A result that is written into an argument is not copied.
// RUN: fp8-opt %s --fp8gemm-lower-to-host | FileCheck %s --check-prefix=HOST
// HOST: func.func @every_kind_of_input({{[^)]*}}) attributes
// HOST-NOT: memref.copy
// HOST: return{{$}}

!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<256x128xf8E4M3FN>
!sb = tensor<2x1xf32>
!flat = tensor<?x256xf32>
!batch = tensor<?x?x256xf32>
!half = tensor<?x?x128xf32>
!square = tensor<?x?xf32>
#all = affine_map<(b, s, n) -> (b, s, n)>
#token = affine_map<(b, s, n) -> (b, s)>
#column = affine_map<(b, s, n) -> (n)>

// CHECK-LABEL: @every_kind_of_input
//   CHECK-NOT: linalg.
//       CHECK: %[[OUT:.*]] = tensor.collapse_shape %arg7
//       CHECK: fp8gemm.matmul {{.*}} ins(column %arg4 : {{.*}}, row %{{.*}} : tensor<?xf32>, element
//  CHECK-SAME: outs(%[[OUT]] :
//   CHECK-NOT: linalg.
//       CHECK: tensor.expand_shape
//  CHECK-NEXT: return
func.func @every_kind_of_input(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: tensor<256xf32>,
    %weights: !square {data.sizes = [2, 3]}, %residual: !batch {data.sizes = [2, 3]},
    %out: !batch {data.sizes = [2, 3]}) -> !batch attributes {data.size = 6} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : !a
  %sequences = tensor.dim %out, %c0 : !batch
  %tokens = tensor.dim %out, %c1 : !batch
  %empty = tensor.empty(%m) : !flat
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%empty : !flat) -> !flat
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [%sequences, %tokens, 256] : !flat into !batch
  %2 = linalg.generic {indexing_maps = [#all, #column, #token, #all, #all],
                       iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%1, %bias, %weights, %residual : !batch, tensor<256xf32>, !square, !batch) outs(%out : !batch) {
  ^bb0(%x: f32, %term: f32, %weight: f32, %old: f32, %_: f32):
    %sum = arith.addf %x, %term : f32
    %product = arith.mulf %sum, %weight : f32
    %difference = arith.subf %product, %old : f32
    linalg.yield %difference : f32
  } -> !batch
  return %2 : !batch
}

// CHECK-LABEL: @accumulates_into_one_sequence
//   CHECK-NOT: linalg.
//       CHECK: fp8gemm.matmul {{.*}} {accumulate} ->
//   CHECK-NOT: linalg.
func.func @accumulates_into_one_sequence(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !flat,
    %out: tensor<1x?x256xf32>) -> tensor<1x?x256xf32> attributes {data.size = 5} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !flat) -> !flat
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [1, %m, 256] : !flat into tensor<1x?x256xf32>
  %2 = linalg.add ins(%1, %out : tensor<1x?x256xf32>, tensor<1x?x256xf32>)
      outs(%out : tensor<1x?x256xf32>) -> tensor<1x?x256xf32>
  return %2 : tensor<1x?x256xf32>
}

// The result's sizes come from a destination that is itself folded away.
// CHECK-LABEL: @gated_in_place
//   CHECK-NOT: linalg.
//       CHECK: fp8gemm.matmul {{.*}} {gated}
//   CHECK-NOT: fp8gemm.matmul
//   CHECK-NOT: linalg.
func.func @gated_in_place(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !flat,
    %like: !square {data.sizes = [3, 2]}) -> !half attributes {data.size = 6} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sequences = tensor.dim %like, %c0 : !square
  %tokens = tensor.dim %like, %c1 : !square
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !flat) -> !flat
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [%sequences, %tokens, 256] : !flat into !batch
  %gate = tensor.extract_slice %1[0, 0, 0] [%sequences, %tokens, 128] [1, 1, 1] : !batch to !half
  %up = tensor.extract_slice %1[0, 0, 128] [%sequences, %tokens, 128] [1, 1, 1] : !batch to !half
  %2 = linalg.abs ins(%gate : !half) outs(%gate : !half) -> !half
  %3 = linalg.sub ins(%2, %up : !half, !half) outs(%2 : !half) -> !half
  return %3 : !half
}

!static = tensor<2x3x256xf32>
!data = tensor<2x3x256xf8E4M3FN>
!scales = tensor<2x3x2xf32>

// Some blocks are smaller than min_amax throughout.
// CHECK-LABEL: @quantized
//   CHECK-NOT: linalg.
//       CHECK: fp8gemm.matmul {{.*}} {min_amax = 5.000000e-01 : f32}
//   CHECK-NOT: fp8gemm.quantize
//   CHECK-NOT: linalg.
func.func @quantized(%a: tensor<6x128xf8E4M3FN>, %sa: tensor<6x1xf32>, %b: !b, %sb: !sb,
    %d: tensor<6x256xf32>, %q: !data, %s: !scales) -> (!data, !scales) {
  %small = arith.constant dense<0.0078125> : !static
  %0 = fp8gemm.matmul a(%a : tensor<6x128xf8E4M3FN>) scales<1x128>(%sa : tensor<6x1xf32>)
      b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : tensor<6x256xf32>) -> tensor<6x256xf32>
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [2, 3, 256] : tensor<6x256xf32> into !static
  %2 = linalg.mul ins(%1, %small : !static, !static) outs(%1 : !static) -> !static
  %3:2 = fp8gemm.quantize x(%2 : !static) outs(%q : !data) scales<1x128>(%s : !scales)
      {min_amax = 0.5 : f32} -> !data, !scales
  return %3#0, %3#1 : !data, !scales
}

!deep = tensor<?x3x2x256xf32>

// CHECK-LABEL: @three_dimensions_of_rows_and_back
//   CHECK-NOT: linalg.
//       CHECK: fp8gemm.matmul {{.*}} ins(element
//   CHECK-NOT: linalg.
func.func @three_dimensions_of_rows_and_back(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !flat,
    %residual: !deep {data.sizes = [2]}) -> !flat attributes {data.size = 12} {
  %c0 = arith.constant 0 : index
  %outer = tensor.dim %residual, %c0 : !deep
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !flat) -> !flat
  %1 = tensor.expand_shape %0 [[0, 1, 2], [3]] output_shape [%outer, 3, 2, 256] : !flat into !deep
  %2 = linalg.sub ins(%1, %residual : !deep, !deep) outs(%1 : !deep) -> !deep
  %3 = tensor.collapse_shape %2 [[0, 1, 2], [3]] : !deep into !flat
  return %3 : !flat
}
