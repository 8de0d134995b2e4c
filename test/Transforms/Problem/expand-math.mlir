// RUN: fp8-opt %s --split-input-file --fp8gemm-expand-math | FileCheck %s

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

// CHECK-LABEL: @exp
// CHECK: %[[LOG2E:.*]] = arith.constant 1.44269502
// CHECK: %[[POWER:.*]] = arith.mulf %{{.*}}, %[[LOG2E]]
// CHECK: math.exp2 %[[POWER]]
// DOCS(expand-math): epilogue|bb0|math|arith|yield
func.func @exp(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %y = math.exp %x : f32
    fp8gemm.yield %y
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

// CHECK-LABEL: @exact_tanh
// CHECK-NOT: math.tanh
// CHECK: arith.divf
func.func @exact_tanh(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %y = math.tanh %x : f32
    fp8gemm.yield %y
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

// The tanh that it becomes is an instruction, and is not expanded in turn.
// CHECK-LABEL: @fast_erf
// CHECK-COUNT-2: math.fma
// CHECK: %[[Y:.*]] = math.tanh %{{.*}} fastmath<afn>
// CHECK: fp8gemm.yield %[[Y]]
func.func @fast_erf(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %y = math.erf %x fastmath<afn> : f32
    fp8gemm.yield %y
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

// A constant factor goes into the coefficients.
// CHECK-LABEL: @scaled_erf
// CHECK: ^bb0(%[[X:.*]]: f32)
// CHECK: %[[A:.*]] = arith.constant 2.256286
// CHECK: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK: %[[INNER:.*]] = math.absf
// CHECK: %[[OUTER:.*]] = math.fma %[[INNER]], %[[SQUARE]], %[[A]]
// CHECK: arith.mulf %[[X]], %[[OUTER]]
func.func @scaled_erf(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %two = arith.constant 2.0 : f32
    %z = arith.mulf %x, %two : f32
    %y = math.erf %z fastmath<afn> : f32
    fp8gemm.yield %y
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

// CHECK-LABEL: @narrow
// CHECK: math.exp2 %{{.*}} : f32
// CHECK: arith.truncf
func.func @narrow(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %narrow = arith.truncf %x : f32 to bf16
    %power = math.exp %narrow : bf16
    %y = arith.extf %power : bf16 to f32
    fp8gemm.yield %y
  }
  return
}

// -----

// The host has a library.
// CHECK-LABEL: @on_the_host
// CHECK: math.erf
func.func @on_the_host(%x: f32) -> f32 {
  %y = math.erf %x : f32
  return %y : f32
}

// -----

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

// CHECK-LABEL: @clamp
// CHECK: ^bb0(%[[X:.*]]: f32, %[[LEAST:.*]]: f32, %[[MOST:.*]]: f32):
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
