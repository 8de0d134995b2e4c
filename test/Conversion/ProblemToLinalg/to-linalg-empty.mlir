// A size may be a static zero.

// RUN: fp8-opt %s --fp8gemm-to-linalg --canonicalize | FileCheck %s --implicit-check-not=fp8gemm

// CHECK-LABEL: @no_m
func.func @no_m(%a: tensor<0x256xf8E5M2>, %s: tensor<0x2xf32>, %b: tensor<8x256xf8E5M2>,
                %t: tensor<8x2xf32>, %d: tensor<0x8xf32>) -> tensor<0x8xf32> {
  %0 = fp8gemm.matmul a(%a : tensor<0x256xf8E5M2>) scales<1x128>(%s : tensor<0x2xf32>)
      b(%b : tensor<8x256xf8E5M2>) scales<1x128>(%t : tensor<8x2xf32>)
      outs(%d : tensor<0x8xf32>) -> tensor<0x8xf32>
  return %0 : tensor<0x8xf32>
}

// CHECK-LABEL: @no_n
func.func @no_n(%a: tensor<8x256xf8E5M2>, %s: tensor<8x2xf32>, %b: tensor<0x256xf8E5M2>,
                %t: tensor<0x2xf32>, %d: tensor<8x0xf32>) -> tensor<8x0xf32> {
  %0 = fp8gemm.matmul a(%a : tensor<8x256xf8E5M2>) scales<1x128>(%s : tensor<8x2xf32>)
      b(%b : tensor<0x256xf8E5M2>) scales<1x128>(%t : tensor<0x2xf32>)
      outs(%d : tensor<8x0xf32>) -> tensor<8x0xf32>
  return %0 : tensor<8x0xf32>
}

// CHECK-LABEL: @no_k
//       CHECK: %[[ZERO:.*]] = arith.constant 0.0
//       CHECK: linalg.yield %[[ZERO]]
func.func @no_k(%a: tensor<8x0xf8E5M2>, %s: tensor<8x0xf32>, %b: tensor<8x0xf8E5M2>,
                %t: tensor<8x0xf32>, %d: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = fp8gemm.matmul a(%a : tensor<8x0xf8E5M2>) scales<1x128>(%s : tensor<8x0xf32>)
      b(%b : tensor<8x0xf8E5M2>) scales<1x128>(%t : tensor<8x0xf32>)
      outs(%d : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: @no_columns
func.func @no_columns(%x: tensor<4x0xf32>, %rows: tensor<4x1xi32>, %q: tensor<8x0xf8E5M2>,
                      %s: tensor<8x0xf32>) -> tensor<8x0xf8E5M2> {
  %0:2 = fp8gemm.quantize x(%x : tensor<4x0xf32>) scatter(%rows : tensor<4x1xi32>)
      outs(%q : tensor<8x0xf8E5M2>) scales<1x128>(%s : tensor<8x0xf32>) -> tensor<8x0xf8E5M2>, tensor<8x0xf32>
  return %0#0 : tensor<8x0xf8E5M2>
}
