// Kernels amid linalg ops, in a loop and on slices, give what the fallback does.

// RUN: fp8-opt %s --fp8gemm-lower-to-host | FileCheck %s --implicit-check-not=fp8gemm.matmul
// RUN: %compare %s fp8gemm-to-linalg ""

!all = tensor<24x128xf8E4M3FN>
!a = tensor<8x128xf8E4M3FN>
!s = tensor<8x1xf32>
!d = tensor<8x8xf32>

// CHECK-LABEL: func.func @mixed
//       CHECK: scf.for
//   CHECK-NOT:   {{fp8gemmHostWait|linalg}}
//       CHECK:   llvm.call @fp8gemmHostLaunch
//   CHECK-NOT:   {{fp8gemmHostWait|linalg}}
//       CHECK:   return
func.func @mixed(%all: !all, %s: !s, %start: !d) -> !d {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c24 = arith.constant 24 : index
  %result = scf.for %row = %c0 to %c24 step %c8 iter_args(%d = %start) -> !d {
    %a = tensor.extract_slice %all[%row, 0] [8, 128] [1, 1] : !all to !a
    %empty = tensor.empty() : !d
    %turned = linalg.transpose ins(%d : !d) outs(%empty : !d) permutation = [1, 0]
    %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%empty : !d) -> !d
    %1 = linalg.sub ins(%0, %turned : !d, !d) outs(%d : !d) -> !d
    scf.yield %1 : !d
  }
  return %result : !d
}

!b = tensor<64x128xf8E4M3FN>
!sb = tensor<64x1xf32>
!part = tensor<8x64xf32>
!whole = tensor<8x128xf32>

// Bufferization writes the result in place, where TMA cannot address it.
// CHECK-LABEL: func.func @into_a_slice
//   CHECK-NOT: memref.copy
func.func @into_a_slice(%a: !a, %s: !s, %b: !b, %sb: !sb, %whole: !whole) -> !whole {
  %empty = tensor.empty() : !part
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%sb : !sb)
      outs(%empty : !part) -> !part
  %1 = tensor.insert_slice %0 into %whole[0, 1] [8, 64] [1, 1] : !part into !whole
  return %1 : !whole
}

// Each iteration leaves its result in a new buffer, and frees the one before.
// CHECK-LABEL: func.func @layers
//       CHECK: scf.for
//       CHECK:   llvm.call @fp8gemmHostAllocate
//       CHECK:   llvm.call @fp8gemmHostLaunch
//       CHECK:   llvm.call @fp8gemmHostFree
func.func @layers(%a: !a, %s: !s, %start: !d) -> !d {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %result = scf.for %layer = %c0 to %c3 step %c1 iter_args(%before = %start) -> !d {
    %empty = tensor.empty() : !d
    %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
        outs(%empty : !d) -> !d
    %1 = linalg.sub ins(%0, %before : !d, !d) outs(%empty : !d) -> !d
    scf.yield %1 : !d
  }
  return %result : !d
}
