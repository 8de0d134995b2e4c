// RUN: fp8-opt %s --fp8gemm-to-linalg --canonicalize | FileCheck %s --implicit-check-not=fp8gemm

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<64x256xf8E4M3FN>
!sb = tensor<1x2xf32>
!d = tensor<?x64xbf16>

// CHECK-LABEL: @promotes_each_block
//       CHECK: scf.for %[[K:.*]] = %c0 to %c256 step %c128
//       CHECK:   tensor.extract_slice %arg0[0, %[[K]]] [%{{.*}}, 128]
//       CHECK:   %[[SUMS:.*]] = linalg.matmul
//       CHECK:   linalg.generic {{.*}} ins(%[[SUMS]] :
//       CHECK:     math.fma
//       CHECK: arith.truncf %{{.*}} : f32 to bf16
// DOCS(to-linalg --canonicalize): matmul|scf.for|generic|fma|mulf|truncf
func.func @promotes_each_block(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) -> !d
  return %0 : !d
}

// CHECK-LABEL: @on_memrefs
//       CHECK: bufferization.to_tensor %arg0 restrict :
//       CHECK: bufferization.to_tensor %arg1 restrict writable :
//       CHECK: bufferization.materialize_in_destination %{{.*}} in writable %arg1
//       CHECK: bufferization.materialize_in_destination %{{.*}} in writable %arg2
func.func @on_memrefs(%x: memref<4x128xf32>, %q: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>) {
  fp8gemm.quantize x(%x : memref<4x128xf32>)
      outs(%q : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>)
  return
}
