// The IR after any step gives the same artifact, for swapped operands and a split K.

// RUN: python3 %S/Inputs/resume.py %s | FileCheck %s

// CHECK: describe-problem is the same
// CHECK: outline-kernels is the same
// CHECK: --fp8gemm-lower-to-nvvm is the same

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>

func.func @split(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 16, tile_n = 64, stages = 3, swap = true, split_k = 2>} -> !d
  return %0 : !d
}
