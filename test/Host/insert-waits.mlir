// RUN: fp8-opt %s --fp8gemm-insert-waits | FileCheck %s --implicit-check-not='call @fp8gemmHostWait'

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

// CHECK-LABEL: @only_kernels
func.func @only_kernels(%a: !a, %s: !s) {
  %d = memref.alloc() : !d
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  memref.dealloc %d : !d
  return
}

func.func private @elsewhere()

// The caller may have launched too.
// CHECK-LABEL: @mixed
//  CHECK-NEXT: llvm.call @fp8gemmHostWait
//  CHECK-NEXT: memref.copy
//  CHECK-NEXT: memref.copy
//  CHECK-NEXT: fp8gemm.matmul
//  CHECK-NEXT: call @only_kernels
//  CHECK-NEXT: llvm.call @fp8gemmHostWait
//  CHECK-NEXT: call @elsewhere
func.func @mixed(%a: !a, %s: !s, %c: !d, %d: !d) {
  memref.copy %c, %d : !d to !d
  memref.copy %d, %c : !d to !d
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  call @only_kernels(%a, %s) : (!a, !s) -> ()
  call @elsewhere() : () -> ()
  return
}

// CHECK-LABEL: @loops
//  CHECK-NEXT: scf.for
//  CHECK-NEXT:   llvm.call @fp8gemmHostWait
//  CHECK-NEXT:   memref.copy
//  CHECK-NEXT:   fp8gemm.matmul
//       CHECK: llvm.call @fp8gemmHostWait
//  CHECK-NEXT: scf.for
// DOCS(insert-waits): scf|copy|matmul|call
func.func @loops(%a: !a, %s: !s, %c: !d, %d: !d, %n: index) {
  scf.for %i = %n to %n step %n {
    memref.copy %d, %c : !d to !d
    fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  }
  scf.for %i = %n to %n step %n {
    memref.copy %d, %c : !d to !d
  }
  return
}

// The op reads its operands itself, before its body makes the call.
// CHECK-LABEL: @calls_for_each_element
//  CHECK-NEXT: fp8gemm.matmul
//  CHECK-NEXT: llvm.call @fp8gemmHostWait
//  CHECK-NEXT: linalg.map
func.func @calls_for_each_element(%a: !a, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  linalg.map ins(%d : !d) outs(%d : !d) (%x: f32, %_: f32) {
    %y = func.call @activation(%x) : (f32) -> f32
    linalg.yield %y : f32
  }
  return
}

func.func private @activation(%x: f32) -> f32 {
  return %x : f32
}
