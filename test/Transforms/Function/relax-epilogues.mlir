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
