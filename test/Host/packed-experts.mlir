// A layer's own buffers take their dynamic K from B, which here has eight weights in each element.

// RUN: %compare %s fp8gemm-to-linalg ""

!x = tensor<5x?xf32>
!q = tensor<5x?xf8E4M3FN>
!s = tensor<5x?xf32>
!ids = tensor<5x1xi32>
!b = tensor<2x16x?xi32>
!sb = tensor<2x16x?xf16>
!d = tensor<5x1x16xf32>

func.func @layer(%x: !x {data.sizes = [160]}, %ids: !ids {data.values = [1, 0, 0, 1, 1]},
                 %b: !b {data.sizes = [20], data.any = 1}, %sb: !sb {data.sizes = [2]}, %d: !d) -> !d {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %k = tensor.dim %x, %c1 : !x
  %blocks = tensor.dim %sb, %c2 : !sb
  %e1 = tensor.empty(%k) : !q
  %e2 = tensor.empty(%blocks) : !s
  %a:2 = fp8gemm.quantize x(%x : !x) outs(%e1 : !q) scales<1x128>(%e2 : !s) {power_of_two} -> !q, !s
  %0 = fp8gemm.dispatch_matmul a(%a#0 : !q) scales<1x128>(%a#1 : !s)
      b(%b : !b) packed<int4> scales<1x128>(%sb : !sb) ids(%ids : !ids) outs(%d : !d) -> !d
  return %0 : !d
}
