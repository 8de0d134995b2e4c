// The tools take a function whose linalg ops all fold.

// RUN: fp8-run %s --m 20 | FileCheck %s

// CHECK: passed: all 20 rows match the FP64 reference

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<200x256xf8E4M3FN>
!sb = tensor<2x2xf32>
!t = tensor<?x200xf32>
!h = tensor<?x100xf32>
!d = tensor<?x100xbf16>
func.func @swiglu(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %e = tensor.empty(%m) : !t
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%e : !t) {expected_m = 64} -> !t
  %r = tensor.dim %0, %c0 : !t
  %g = tensor.extract_slice %0[0, 0] [%r, 100] [1, 1] : !t to !h
  %u = tensor.extract_slice %0[0, 100] [%r, 100] [1, 1] : !t to !h
  %1 = linalg.map ins(%g, %u : !h, !h) outs(%d : !d) (%x: f32, %y: f32, %_: bf16) {
    %one = arith.constant 1.0 : f32
    %n = arith.negf %x : f32
    %ex = math.exp %n : f32
    %s = arith.addf %ex, %one : f32
    %q = arith.divf %x, %s : f32
    %p = arith.mulf %q, %y : f32
    %t = arith.truncf %p : f32 to bf16
    linalg.yield %t : bf16
  }
  return %1 : !d
}
