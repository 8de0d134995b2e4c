// RUN: fp8-opt %s --fp8gemm-fuse-epilogue | FileCheck %s
// RUN: %compare %s fp8gemm-to-linalg 'func.func(fp8gemm-fuse-epilogue),fp8gemm-to-linalg'

!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!bs = tensor<2x256x128xf8E4M3FN>
!sbs = tensor<2x2x1xf32>
!f32 = tensor<?x256xf32>

// The rows of no group are zero after the epilogue, so these consumers give them -1 and 0.
// CHECK-LABEL: @padding_after_an_epilogue
//       CHECK: linalg.map
//   CHECK-NOT: linalg.abs
func.func @padding_after_an_epilogue(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                                     %ends: tensor<2xi32> {data.values = [1, 3]}, %d: !f32) -> (!f32, !f32)
    attributes {data.size = 5} {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<offsets>(%ends : tensor<2xi32>) outs(%d : !f32) {zero_padding} epilogue {
  ^bb0(%total: f32):
    %one = arith.constant 1.0 : f32
    %sum = arith.addf %total, %one : f32
    fp8gemm.yield %sum
  } -> !f32
  %1 = linalg.map ins(%0 : !f32) outs(%0 : !f32) (%x: f32, %_: f32) {
    %one = arith.constant 1.0 : f32
    %difference = arith.subf %x, %one : f32
    linalg.yield %difference : f32
  }
  %2 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<offsets>(%ends : tensor<2xi32>) outs(%d : !f32) {zero_padding} epilogue {
  ^bb0(%total: f32):
    %two = arith.constant 2.0 : f32
    %sum = arith.addf %total, %two : f32
    fp8gemm.yield %sum
  } -> !f32
  %3 = linalg.abs ins(%2 : !f32) outs(%2 : !f32) -> !f32
  return %1, %3 : !f32, !f32
}
