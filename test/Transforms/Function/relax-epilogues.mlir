// RUN: fp8-opt %s --fp8gemm-relax-epilogues | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-relax-epilogues=ignore-rounding=false | FileCheck %s --check-prefix=EXACT

// EXACT-NOT: afn

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>

// DOCS(relax-epilogues): tanh|divf
// CHECK-LABEL: @narrow
//       CHECK: math.tanh {{.*}} fastmath<afn>
//       CHECK: arith.divf {{.*}} fastmath<nnan,afn>
func.func @narrow(%a: !a, %s: !s, %d: memref<8x8xbf16>) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : memref<8x8xbf16>) epilogue {
  ^bb0(%x: f32):
    %0 = math.tanh %x : f32
    %1 = arith.divf %0, %x fastmath<nnan> : f32
    fp8gemm.yield %1
  }
  return
}

// CHECK-LABEL: @wide
//   CHECK-NOT: fastmath
func.func @wide(%a: !a, %s: !s, %d: memref<8x8xf32>) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : memref<8x8xf32>) epilogue {
  ^bb0(%x: f32):
    %0 = math.tanh %x : f32
    fp8gemm.yield %0
  }
  return
}

// CHECK-LABEL: @quantized
//       CHECK: ^bb0(%[[X:.*]]: f32, %[[BIAS:.*]]: bf16):
//  CHECK-NEXT: %[[WIDE:.*]] = arith.extf %[[BIAS]] : bf16 to f32
//   CHECK-NOT: {{truncf|extf}}
//       CHECK: %[[Y:.*]] = arith.addf %[[X]], %[[WIDE]] : f32
//       CHECK: %[[MINUS:.*]] = arith.negf %[[Y]]
//   CHECK-DAG: %[[HALF:.*]] = arith.constant 5.000000e-01
//   CHECK-DAG: %[[MINUS_HALF:.*]] = arith.constant -5.000000e-01
//       CHECK: %[[SCALED:.*]] = arith.mulf %[[MINUS]], %[[HALF]]
//  CHECK-NEXT: %[[TANH:.*]] = math.tanh %[[SCALED]] fastmath<afn>
//  CHECK-NEXT: %[[SIGMOID:.*]] = math.fma %[[TANH]], %[[MINUS_HALF]], %[[HALF]]
//  CHECK-NEXT: %[[SILU:.*]] = arith.mulf %[[SIGMOID]], %[[Y]]
//  CHECK-NEXT: fp8gemm.yield %[[SILU]]
func.func @quantized(%a: !a, %s: !s, %bias: memref<8xbf16>, %d: memref<8x8xf8E4M3FN>, %ds: !s) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
      ins(column %bias : memref<8xbf16>) outs(%d : memref<8x8xf8E4M3FN>) scales(%ds : !s) epilogue {
  ^bb0(%x: f32, %b: bf16):
    %one = arith.constant 1.0 : f32
    %0 = arith.truncf %x : f32 to bf16
    %1 = arith.addf %0, %b : bf16
    %2 = arith.extf %1 : bf16 to f32
    %3 = arith.negf %2 : f32
    %4 = math.exp %3 : f32
    %5 = arith.addf %4, %one : f32
    %6 = arith.divf %2, %5 : f32
    fp8gemm.yield %6
  }
  return
}
