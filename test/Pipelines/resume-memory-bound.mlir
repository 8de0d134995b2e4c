// The IR after each step of the memory-bound ops gives the same artifact.

// RUN: python3 %S/Inputs/resume.py %s expand-quantize expand-route expand-combine lower-forall \
// RUN:   lower-collectives lower-transfers convert-pairs tile outline-kernels | FileCheck %s

// CHECK: expand-quantize is the same
// CHECK: outline-kernels is the same

!ids = tensor<?x2xi32>
!ends = tensor<4xi32>
!x = tensor<?x128xbf16>
!weights = tensor<?x2xf32>
!data = tensor<?x128xf8E4M3FN>
!scales = tensor<?x1xf32>

func.func @glue(%ids: !ids, %rows: !ids, %ends: !ends, %x: !x, %data: !data, %scales: !scales,
                %weights: !weights, %d: !x) -> (!data, !x) {
  %routed:2 = fp8gemm.route ids(%ids : !ids) outs(%rows : !ids) ends(%ends : !ends) -> !ids, !ends
  %quantized:2 = fp8gemm.quantize x(%x : !x) scatter(%routed#0 : !ids)
      outs(%data : !data) scales<1x128>(%scales : !scales) -> !data, !scales
  %sum = fp8gemm.combine x(%x : !x) rows(%routed#0 : !ids) weights(%weights : !weights)
      outs(%d : !x) -> !x
  return %quantized#0, %sum : !data, !x
}
