// RUN: fp8-opt %s --fp8gemm-prepare-views | FileCheck %s

// DOCS(prepare-views types): func.func|collapse
// CHECK-LABEL: @reshaped(%arg0: tensor<2x4x8xf32> {bufferization.buffer_layout = affine_map<{{.*}}>}, %arg1: tensor<8xf32>)
func.func @reshaped(%x: tensor<2x4x8xf32>, %y: tensor<8xf32>) -> tensor<8x8xf32> {
  %0 = tensor.collapse_shape %x [[0, 1], [2]] : tensor<2x4x8xf32> into tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

!a = tensor<7x128xf8E4M3FN>
!s = tensor<7x1xf32>
!d = tensor<7x7xf32>

// Only the rows of an output cannot be padded. No two values share a buffer.
// CHECK-LABEL: @odd_rows
//       CHECK: %[[FIRST:.*]] = tensor.empty
//       CHECK: fp8gemm.matmul {{.*}} outs(%[[FIRST]] : tensor<7x7xf32>) ->
//   CHECK-NOT: outs(%[[FIRST]]
//       CHECK: unaligned_output
func.func @odd_rows(%a: !a, %s: !s) -> !d {
  %empty = tensor.empty() : !d
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%empty : !d) -> !d
  %1 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%empty : !d) -> !d
  return %1 : !d
}

// CHECK-LABEL: @inserted
//       CHECK: %[[SLICE:.*]] = tensor.extract_slice %arg2[0, 1]
//       CHECK: fp8gemm.matmul {{.*}} outs(%[[SLICE]]
//  CHECK-SAME: unaligned_output
func.func @inserted(%a: !a, %s: !s, %whole: tensor<7x16xf32>) -> tensor<7x16xf32> {
  %empty = tensor.empty() : !d
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%empty : !d) -> !d
  %1 = tensor.insert_slice %0 into %whole[0, 1] [7, 7] [1, 1] : !d into tensor<7x16xf32>
  return %1 : tensor<7x16xf32>
}
