// Valid IR that a user might write, and the one diagnostic that each gets.

// RUN: rm -rf %t && split-file --leading-lines %s %t
// RUN: not fp8-compile %t/empty-destination 2>&1 | FileCheck %t/empty-destination --implicit-check-not=error:
// RUN: not fp8-compile %t/constant-scales 2>&1 | FileCheck %t/constant-scales --implicit-check-not=error:
// RUN: not fp8-compile %t/reshape 2>&1 | FileCheck %t/reshape --implicit-check-not=error:
// RUN: not fp8-compile %t/slice 2>&1 | FileCheck %t/slice --implicit-check-not=error:
// RUN: not fp8-compile %t/tensor-arithmetic 2>&1 | FileCheck %t/tensor-arithmetic --implicit-check-not=error:

//--- empty-destination
// CHECK: error: 'func.return' op can return only tensors that are the function's arguments
!a = tensor<64x256xf8E4M3FN>
!sa = tensor<64x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<64x384xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb) -> !d {
  %d = tensor.empty() : !d
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  return %0 : !d
}

//--- constant-scales
// CHECK: error: a kernel can use only the function's arguments
!a = tensor<64x256xf8E4M3FN>
!sa = tensor<64x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<64x384xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %d: !d) -> !d {
  %sb = arith.constant dense<1.0> : !sb
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  return %0 : !d
}

//--- reshape
// CHECK: error: a launch plan cannot slice or reshape
!a = tensor<4x128xf8E4M3FN>
!sa = tensor<4x1xf32>
!d = tensor<4x4xf32>
!batch = tensor<2x2x4xf32>
func.func @f(%a: !a, %sa: !sa, %d: !batch) -> !batch {
  %empty = tensor.empty() : !d
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%a : !a) scales<1x128>(%sa : !sa)
      outs(%empty : !d) -> !d
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [2, 2, 4] : !d into !batch
  %2 = linalg.abs ins(%1 : !batch) outs(%d : !batch) -> !batch
  return %2 : !batch
}

//--- slice
// CHECK: error: a launch plan cannot slice or reshape
!a = tensor<64x256xf8E4M3FN>
!sa = tensor<64x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<64x384xbf16>
func.func @f(%all: tensor<128x256xf8E4M3FN>, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %a = tensor.extract_slice %all[64, 0] [64, 256] [1, 1] : tensor<128x256xf8E4M3FN> to !a
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  return %0 : !d
}

//--- tensor-arithmetic
// CHECK: error: op was not bufferized
!a = tensor<64x256xf8E4M3FN>
!sa = tensor<64x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<64x384xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  %1 = arith.addf %0, %0 : !d
  return %1 : !d
}
