// RUN: fp8-opt %s --fp8gemm-fuse-epilogue=explain --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg.

// Folding changes no bit.
// RUN: %compare %s fp8gemm-to-linalg 'func.func(fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<256x128xf8E4M3FN>
!sb = tensor<2x1xf32>
!bs = tensor<2x256x128xf8E4M3FN>
!sbs = tensor<2x2x1xf32>
!f32 = tensor<?x256xf32>
!bf16 = tensor<?x256xbf16>
!half = tensor<?x128xf32>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>

// CHECK-LABEL: @named_ops
//   CHECK-NOT: tensor.empty
//       CHECK: ins(column %arg4 : tensor<256xf32>, element %arg5 : tensor<?x256xf32>) outs(%arg6 :
//  CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: f32, %[[BIAS:.*]]: f32, %[[RESIDUAL:.*]]: f32):
//  CHECK-NEXT:   %[[ZERO:.*]] = arith.constant 0.0
//  CHECK-NEXT:   %[[SUM:.*]] = arith.addf %[[TOTAL]], %[[BIAS]]
//  CHECK-NEXT:   %[[RELU:.*]] = arith.maximumf %[[SUM]], %[[ZERO]]
//  CHECK-NEXT:   %[[RESULT:.*]] = arith.subf %[[RELU]], %[[RESIDUAL]]
//  CHECK-NEXT:   fp8gemm.yield %[[RESULT]]
// DOCS(fuse-epilogue): matmul|linalg.[^y]|bb0|arith.[^c]|fp8gemm.yield
func.func @named_ops(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: tensor<256xf32>, %residual: !f32,
                     %d: !f32) -> !f32 attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%m) : !f32
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%empty : !f32) -> !f32
  %rows = tensor.dim %0, %c0 : !f32
  %another = tensor.empty(%rows) : !f32
  %biases = linalg.broadcast ins(%bias : tensor<256xf32>) outs(%another : !f32) dimensions = [0]
  %1 = linalg.add ins(%0, %biases : !f32, !f32) outs(%0 : !f32) -> !f32
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !f32) -> !f32
  %2 = linalg.elementwise kind=#linalg.elementwise_kind<max_signed>
      ins(%1, %zeros : !f32, !f32) outs(%another : !f32) -> !f32
  %3 = linalg.map { arith.subf } ins(%2, %residual : !f32, !f32) outs(%d : !f32)
  return %3 : !f32
}

// CHECK-LABEL: @keeps_roundings
//       CHECK: ins(row %arg4 : tensor<?xbf16>, scalar %arg5 : tensor<f32>) outs(%arg6 : tensor<?x256xf32>)
//       CHECK:   %[[ROUNDED:.*]] = arith.truncf %{{.*}} : f32 to bf16
//  CHECK-NEXT:   arith.mulf %[[ROUNDED]], %{{.*}} : bf16
func.func @keeps_roundings(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %weights: tensor<?xbf16>,
                           %alpha: tensor<f32>, %d: !f32) -> !f32 attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !bf16
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%empty : !bf16) -> !bf16
  %factor = tensor.extract %alpha[] : tensor<f32>
  %1 = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%0, %weights : !bf16, tensor<?xbf16>) outs(%d : !f32) {
  ^bb0(%x: bf16, %weight: bf16, %_: f32):
    %2 = arith.mulf %x, %weight : bf16
    %3 = arith.extf %2 : bf16 to f32
    %4 = arith.mulf %3, %factor : f32
    linalg.yield %4 : f32
  } -> !f32
  return %1 : !f32
}

// The store does the last rounding, so that no epilogue is left.
// CHECK-LABEL: @only_rounds
//       CHECK: outs(%arg4 : tensor<?x256xbf16>) -> tensor
func.func @only_rounds(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !bf16) -> !bf16
    attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !f32
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%empty : !f32) -> !f32
  %1 = linalg.copy ins(%0 : !f32) outs(%d : !bf16) -> !bf16
  return %1 : !bf16
}

// CHECK-LABEL: @adds_to_its_destination
//   CHECK-NOT: ins(
//       CHECK: outs(%arg4 : tensor<?x256xbf16>) {accumulate} epilogue
func.func @adds_to_its_destination(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !bf16) -> !bf16
    attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !bf16
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%empty : !bf16) -> !bf16
  %1 = linalg.add ins(%d, %0 : !bf16, !bf16) outs(%d : !bf16) -> !bf16
  return %1 : !bf16
}

// The matmul's result is used twice, a tensor on the way is of i1, and what it
// accumulated into becomes an input.
// CHECK-LABEL: @diamond
//       CHECK: ins(element %arg4 : tensor<?x256xf32>) outs(%arg5 : tensor<?x256xf32>) epilogue
//       CHECK:   arith.select
func.func @diamond(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !f32, %d: !f32) -> !f32
    attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%c : !f32) {accumulate} -> !f32
  %1 = linalg.square ins(%0 : !f32) outs(%d : !f32) -> !f32
  %flags = tensor.empty(%m) : tensor<?x256xi1>
  %2 = linalg.map { arith.cmpf {predicate = 2} } ins(%0, %c : !f32, !f32) outs(%flags : tensor<?x256xi1>)
  %3 = linalg.select ins(%2, %0, %1 : tensor<?x256xi1>, !f32, !f32) outs(%d : !f32) -> !f32
  return %3 : !f32
}

// An epilogue from before the slices is applied to each half.
// CHECK-LABEL: @gated_and_quantized
//   CHECK-DAG: %[[GATE_BIAS:.*]] = tensor.extract_slice %arg4[0] [128]
//   CHECK-DAG: %[[UP_BIAS:.*]] = tensor.extract_slice %arg4[128] [128]
//       CHECK: ins(column %[[GATE_BIAS]] : tensor<128xf32>, column %[[UP_BIAS]] : tensor<128xf32>)
//  CHECK-SAME: outs(%arg5 : tensor<?x128xf8E4M3FN>) scales(%arg6 : tensor<?x1xf32>) {gated, power_of_two}
//   CHECK-NOT: fp8gemm.quantize
func.func @gated_and_quantized(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: tensor<256xf32>,
                               %h: !a, %sh: !sa) -> (!a, !sa) attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !f32
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(column %bias : tensor<256xf32>) outs(%empty : !f32) epilogue {
  ^bb0(%total: f32, %term: f32):
    %sum = arith.addf %total, %term : f32
    fp8gemm.yield %sum
  } -> !f32
  %gate = tensor.extract_slice %0[0, 0] [%m, 128] [1, 1] : !f32 to !half
  %up = tensor.extract_slice %0[0, 128] [%m, 128] [1, 1] : !f32 to !half
  %1 = linalg.abs ins(%gate : !half) outs(%gate : !half) -> !half
  %2 = linalg.mul ins(%1, %up : !half, !half) outs(%1 : !half) -> !half
  %3:2 = fp8gemm.quantize x(%2 : !half) outs(%h : !a) scales<1x128>(%sh : !sa) {power_of_two} -> !a, !sa
  return %3#0, %3#1 : !a, !sa
}

// CHECK-LABEL: @gated_by_a_reshape
//       CHECK: outs(%arg4 : tensor<?x128xf32>) {gated}
//  CHECK-NEXT: ^bb0(%[[GATE:.*]]: f32, %[[UP:.*]]: f32):
//  CHECK-NEXT:   arith.subf %[[UP]], %[[GATE]]
func.func @gated_by_a_reshape(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !half) -> !half
    attributes {data.size = 3} {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !f32
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%empty : !f32) -> !f32
  %halves = tensor.expand_shape %0 [[0], [1, 2]] output_shape [%m, 2, 128] : !f32 into tensor<?x2x128xf32>
  %1 = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, 1, n)>, affine_map<(m, n) -> (m, 0, n)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%halves, %halves : tensor<?x2x128xf32>, tensor<?x2x128xf32>) outs(%d : !half) {
  ^bb0(%up: f32, %gate: f32, %_: f32):
    %2 = arith.subf %up, %gate : f32
    linalg.yield %2 : f32
  } -> !half
  return %1 : !half
}

// CHECK-LABEL: @padding_stays_zero
//       CHECK: outs(%arg5 : tensor<?x256xf32>) {zero_padding} epilogue
func.func @padding_stays_zero(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                              %ends: tensor<2xi32> {data.values = [1, 3]}, %d: !f32) -> !f32
    attributes {data.size = 5} {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<offsets>(%ends : tensor<2xi32>) outs(%d : !f32) {zero_padding} -> !f32
  %1 = linalg.square ins(%0 : !f32) outs(%0 : !f32) -> !f32
  return %1 : !f32
}

!as = tensor<2x3x128xf8E4M3FN>
!sas = tensor<2x3x1xf32>
!ds = tensor<2x3x256xf32>
#each = affine_map<(g, m, n) -> (g, m, n)>

// CHECK-LABEL: @per_group
//       CHECK: ins(scalar %arg5 : tensor<2xf32>, column %arg6 : tensor<2x256xf32>) outs(%arg7 :
func.func @per_group(%a: !as, %sa: !sas, %b: !bs, %sb: !sbs,
                     %counts: tensor<2xi32> {data.values = [3, 3]}, %alpha: tensor<2xf32>,
                     %bias: tensor<2x256xf32>, %d: !ds) -> !ds {
  %empty = tensor.empty() : !ds
  %0 = fp8gemm.grouped_matmul a(%a : !as) scales<1x128>(%sa : !sas) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<masked>(%counts : tensor<2xi32>) outs(%empty : !ds) -> !ds
  %spread = tensor.expand_shape %bias [[0, 1], [2]] output_shape [2, 1, 256]
      : tensor<2x256xf32> into tensor<2x1x256xf32>
  %1 = linalg.generic {
      indexing_maps = [#each, affine_map<(g, m, n) -> (g)>, affine_map<(g, m, n) -> (g, 0, n)>, #each],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%0, %alpha, %spread : !ds, tensor<2xf32>, tensor<2x1x256xf32>) outs(%d : !ds) {
  ^bb0(%x: f32, %factor: f32, %term: f32, %_: f32):
    %2 = math.fma %x, %factor, %term : f32
    linalg.yield %2 : f32
  } -> !ds
  return %1 : !ds
}
