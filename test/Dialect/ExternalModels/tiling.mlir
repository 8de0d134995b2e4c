// DEFINE: %{tile} = transform-preload-library{transform-library-paths=%S/Inputs/tile.mlir},transform-interpreter
// RUN: %mlir-opt %s --pass-pipeline='builtin.module(%{tile},canonicalize)' | FileCheck %s
// RUN: %compare %s fp8gemm-to-linalg '%{tile},fp8gemm-to-linalg'

!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<264x128xf8E4M3FN>
!sb = tensor<3x1xf32>
!d = tensor<?x264xf8E4M3FN>
!sd = tensor<?x3xf32>

// CHECK-LABEL: @to_fp8
//       CHECK: scf.for %[[M:[^ ]*]] =
//       CHECK:   scf.for %[[N:[^ ]*]] = %c0 to %c264 step %c128
//       CHECK:     tensor.extract_slice %arg1[%[[M]], 0]
//       CHECK:     tensor.extract_slice %arg4[%[[N]]]
//       CHECK:     fp8gemm.matmul
func.func @to_fp8(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: tensor<264xf32>, %d: !d, %sd: !sd)
    -> (!d, !sd) attributes {data.size = 7} {
  %0:2 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(column %bias : tensor<264xf32>) outs(%d : !d) scales(%sd : !sd) {test.by_5_128} epilogue {
  ^bb0(%total: f32, %term: f32):
    %sum = arith.addf %total, %term : f32
    fp8gemm.yield %sum
  } -> !d, !sd
  return %0#0, %0#1 : !d, !sd
}

!bs = tensor<3x8x128xf8E4M3FN>
!sbs = tensor<3x1x1xf32>
!narrow = tensor<?x4xf32>

// CHECK-LABEL: @contiguous_and_gated
//       CHECK: scf.for
//       CHECK:   fp8gemm.grouped_matmul {{.*}} b(%arg2 :
func.func @contiguous_and_gated(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                                %ids: tensor<?xi32> {data.runs = [2, 9, -1, 119, 1, 4]}, %d: !narrow)
    -> !narrow attributes {data.size = 132} {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<contiguous>(%ids : tensor<?xi32>) outs(%d : !narrow) {gated, test.by_128} epilogue {
  ^bb0(%gate: f32, %up: f32):
    %product = arith.mulf %gate, %up : f32
    fp8gemm.yield %product
  } -> !narrow
  return %0 : !narrow
}

!as = tensor<3x4x128xf8E4M3FN>
!sas = tensor<3x4x1xf32>
!ds = tensor<3x4x8xf32>

// CHECK-LABEL: @batched
//       CHECK: scf.for %[[G:[^ ]*]] =
//       CHECK:   tensor.extract_slice %arg2[%[[G]], 0, 0]
//       CHECK:   tensor.extract_slice %arg4[%[[G]], 0]
//       CHECK:   fp8gemm.batch_matmul
func.func @batched(%a: !as, %sa: !sas, %b: !bs, %sb: !sbs, %bias: tensor<3x8xf32>, %d: !ds) -> !ds {
  %0 = fp8gemm.batch_matmul a(%a : !as) scales<1x128>(%sa : !sas) b(%b : !bs) scales<128x128>(%sb : !sbs)
      ins(column %bias : tensor<3x8xf32>) outs(%d : !ds) {test.by_2} epilogue {
  ^bb0(%total: f32, %term: f32):
    %sum = arith.addf %total, %term : f32
    fp8gemm.yield %sum
  } -> !ds
  return %0 : !ds
}

// CHECK-LABEL: @masked
//       CHECK: scf.for %[[G:[^ ]*]] =
//       CHECK:   tensor.extract_slice %arg4[%[[G]]]
func.func @masked(%a: !as, %sa: !sas, %b: !bs, %sb: !sbs,
                  %counts: tensor<3xi32> {data.values = [1, 4, 2]}, %d: !ds) -> !ds {
  %0 = fp8gemm.grouped_matmul a(%a : !as) scales<1x128>(%sa : !sas) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<masked>(%counts : tensor<3xi32>) outs(%d : !ds) {test.by_2} -> !ds
  return %0 : !ds
}

!x = tensor<136x?xf32>
!q = tensor<?x136xf8E5M2>
!s = tensor<?x2xf32>

// CHECK-LABEL: @transposing_quantize
//       CHECK: scf.for
//       CHECK:   scf.for
//       CHECK:     fp8gemm.quantize
func.func @transposing_quantize(%x: !x {data.most = 999}, %q: !q, %s: !s) -> (!q, !s)
    attributes {data.size = 7} {
  %0:2 = fp8gemm.quantize x(%x : !x) outs(%q : !q) scales<1x128>(%s : !s) {transpose, test.by_5_128}
      -> !q, !s
  return %0#0, %0#1 : !q, !s
}

// CHECK-LABEL: @combine
//       CHECK: scf.for
//       CHECK:   fp8gemm.combine x(%arg0 :
func.func @combine(%x: tensor<4x8xf32>, %rows: tensor<3x1xi32> {data.values = [3, 0, 2]},
                   %weights: tensor<3x1xf32>, %d: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %0 = fp8gemm.combine x(%x : tensor<4x8xf32>) rows(%rows : tensor<3x1xi32>)
      weights(%weights : tensor<3x1xf32>) outs(%d : tensor<3x8xf32>) {test.by_2} -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

// CHECK-LABEL: @combine_with_addend
//       CHECK: scf.for
//       CHECK:   %[[PART:.*]] = tensor.extract_slice %arg2
//       CHECK:   fp8gemm.combine {{.*}} addend(%[[PART]] :
func.func @combine_with_addend(%x: tensor<4x8xf32>, %rows: tensor<3x1xi32> {data.values = [3, 0, 2]},
                               %addend: tensor<3x8xf32>, %d: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %0 = fp8gemm.combine x(%x : tensor<4x8xf32>) rows(%rows : tensor<3x1xi32>)
      addend(%addend : tensor<3x8xf32>) outs(%d : tensor<3x8xf32>) {test.by_2} -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

!wide = tensor<?x264xf32>

// CHECK-LABEL: @into_a_consumers_loop
//       CHECK: scf.for
//       CHECK:   fp8gemm.matmul
//       CHECK:   linalg.abs
func.func @into_a_consumers_loop(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !wide, %d: !wide) -> !wide
    attributes {data.size = 7} {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%c : !wide) -> !wide
  %1 = linalg.abs {test.consumer} ins(%0 : !wide) outs(%d : !wide) -> !wide
  return %1 : !wide
}
