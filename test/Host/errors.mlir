// With no queue to keep it, an error is printed and ends the process.

// RUN: %mlir-opt %s -o %t --pass-pipeline='builtin.module(fp8gemm-lower-to-host,convert-to-llvm,reconcile-unrealized-casts)'
// RUN: not %mlir-runner %t 2>&1 | FileCheck %s

// CHECK: fp8gemm: {{.*}}dimension 0 of d must equal dimension 0 of a

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<?x8xf32>

func.func private @run(%rows: index) {
  %a = memref.alloc() : !a
  %s = memref.alloc() : !s
  %d = memref.alloc(%rows) : !d
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  return
}

func.func @main() {
  %rows = arith.constant 7 : index
  call @run(%rows) : (index) -> ()
  return
}
