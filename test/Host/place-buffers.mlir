// RUN: fp8-opt %s --fp8gemm-place-buffers --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

memref.global "private" constant @weights : !a = dense<1.0>

// CHECK-LABEL: @places
//   CHECK-DAG: %[[DEVICE:.*]] = arith.constant 0 : i32
//   CHECK-DAG: %[[MANAGED:.*]] = arith.constant 1 : i32
//       CHECK: llvm.call @fp8gemmHostGetConstant(%{{.*}}, %c1024_i64)
//       CHECK: llvm.call @fp8gemmHostAllocate(%c32_i64, %[[MANAGED]])
//       CHECK: llvm.call @fp8gemmHostAllocate(%c256_i64, %[[DEVICE]])
//       CHECK: llvm.call @fp8gemmHostAllocate(%c256_i64, %[[MANAGED]])
//       CHECK: memref.alloc()
//       CHECK: llvm.call @fp8gemmHostFree
// DOCS(place-buffers --canonicalize): memref\.(de)?alloc|call|matmul|get_global
func.func @places() -> !d {
  %a = memref.get_global @weights : !a
  %flat = memref.alloc() : memref<8xf32>
  %d = memref.alloc() : !d
  %returned = memref.alloc() : !d
  %host_only = memref.alloc() : memref<8xf32>
  memref.copy %host_only, %flat : memref<8xf32> to memref<8xf32>
  %s = memref.expand_shape %flat [[0, 1]] output_shape [8, 1] : memref<8xf32> into !s
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  memref.dealloc %d : !d
  return %returned : !d
}

// -----

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

func.func @on_the_stack(%a: !a, %s: !s) {
  // expected-error @+1 {{gives a kernel memory that cannot be moved to the device}}
  %d = memref.alloca() : !d
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  return
}
