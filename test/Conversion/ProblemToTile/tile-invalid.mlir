// RUN: fp8-opt %s --split-input-file --fp8gemm-tile --verify-diagnostics

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>
func.func @on_tensors(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{must go through one-shot-bufferize before tile}}
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>} -> !d
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @no_schedule(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{must go through select-schedule before tile}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
  return
}

// -----

!a = memref<100x256xf8E4M3FN>
!sa = memref<100x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<100x384xf32>
!view = memref<100x2xf32, strided<[384, 1]>>
func.func @scales_within_d(%a: !a, %b: !b, %sb: !sb, %d: !d) {
  %sa = memref.subview %d[0, 0] [100, 2] [1, 1] : !d to !view
  // expected-error @+1 {{cannot write to a memref that it also reads through a view}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !view) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}
