// RUN: fp8-opt %s --fp8gemm-import-function --fp8gemm-import-function --fp8gemm-check-shape-ops | FileCheck %s

// DOCS(import-function types): func.func|cmpi|assert|cast
// CHECK-LABEL: @exported(%arg0: tensor<?xf32> {bufferization.writable = false})
//       CHECK: cf.assert %{{.*}}, "dimension 0 of a tensor<?xf32> must have size 8"
//  CHECK-NEXT: tensor.cast %arg0 {fp8gemm.asserted}
//   CHECK-NOT: cf.assert
func.func @exported(%x: tensor<?xf32>) -> tensor<8xf32> {
  %0 = tensor.cast %x : tensor<?xf32> to tensor<8xf32>
  return %0 : tensor<8xf32>
}

!a = tensor<8x128xf8E4M3FN>
!s = tensor<8x1xf32>
!d = tensor<8x8xf32>

// CHECK-LABEL: @with_a_destination
//   CHECK-NOT: writable
func.func @with_a_destination(%a: !a, %s: !s, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d) -> !d
  return %0 : !d
}
