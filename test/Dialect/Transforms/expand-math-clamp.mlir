// RUN: fp8-opt %s --fp8gemm-expand-math | FileCheck %s

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

//      CHECK: ^bb0(%[[X:.*]]: f32, %[[LEAST:.*]]: f32, %[[MOST:.*]]: f32):
// CHECK-NEXT: %[[BELOW:.*]] = arith.minimumf %[[X]], %[[MOST]]
// CHECK-NEXT: arith.maximumf %[[BELOW]], %[[LEAST]]
func.func @clamp(%a: !a, %s: !s, %low: memref<f32>, %high: memref<f32>, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
      ins(scalar %low : memref<f32>, scalar %high : memref<f32>) outs(%d : !d) epilogue {
  ^bb0(%x: f32, %least: f32, %most: f32):
    %clamped = math.clampf %x to [%least, %most] : f32
    fp8gemm.yield %clamped
  }
  return
}
