// The IR after any step gives the same artifact, for a grouped matmul.

// RUN: python3 %S/Inputs/resume.py %s | FileCheck %s

// CHECK: describe-problem is the same
// CHECK: outline-kernels is the same
// CHECK: --fp8gemm-lower-to-nvvm is the same

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<4x384x256xf8E4M3FN>
!sb = tensor<4x3x2xf32>
!g = tensor<4xi32>
!d = tensor<?x384xbf16>

func.func @grouped(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) -> !d {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<offsets>(%g : !g) outs(%d : !d)
      {zero_padding, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 16, stages = 3, store_stages = 1>} -> !d
  return %0 : !d
}
