// A layer becomes one artifact, and gives what the fallback does.

// RUN: fp8-opt %s --cse --fp8gemm-lower-to-host=expected-m=200 | FileCheck %s --implicit-check-not="call @fp8gemmHostLaunch"
// RUN: %compare %s fp8gemm-to-linalg ""

!x = tensor<?x128xf32>
!q = tensor<?x128xf8E4M3FN>
!s = tensor<?x1xf32>
!ids = tensor<?x2xi32>
!w = tensor<?x2xf32>
!b = tensor<2x128x128xf8E4M3FN>
!sb = tensor<2x1x1xf32>
!h = tensor<?x2x128xf8E4M3FN>
!sh = tensor<?x2x1xf32>

// The linalg op moves before the layer, and only its result needs a buffer. The
// epilogue leaves few distinct values, so that the second matmul's sums are exact.
// CHECK-LABEL: func.func @layer
//       CHECK: llvm.call @fp8gemmHostAllocate
//   CHECK-NOT: {{llvm.call @fp8gemmHostAllocate|memref.alloc}}
//       CHECK: llvm.call @fp8gemmHostLaunch
//   CHECK-NOT: {{llvm.call @fp8gemmHostAllocate|memref.alloc}}
//       CHECK: llvm.call @fp8gemmHostLaunch
//       CHECK: llvm.mlir.global {{.*}}intermediates{{.*}}match.any
func.func @layer(%x: !x, %global: !ids {data.runs = [0, 51, 2, 40, 1, 3, 3, 2, 0, 44]},
                 %map: tensor<3xi32> {data.values = [1, -1, 0]}, %weights: !w,
                 %b1: !b, %s1: !sb, %b2: !b, %s2: !sb {data.most = 1}, %d: !x) -> !x attributes {data.size = 70} {
  %c0 = arith.constant 0 : index
  %t = tensor.dim %x, %c0 : !x
  %e0 = tensor.empty(%t) : !ids
  %ids = fp8gemm.map_ids ids(%global : !ids) map(%map : tensor<3xi32>) outs(%e0 : !ids) -> !ids
  %e1 = tensor.empty(%t) : !q
  %e2 = tensor.empty(%t) : !s
  %a:2 = fp8gemm.quantize x(%x : !x) outs(%e1 : !q) scales<1x128>(%e2 : !s) {power_of_two} -> !q, !s
  %rows = tensor.dim %a#0, %c0 : !q
  %e3 = tensor.empty(%rows) : !h
  %e4 = tensor.empty(%rows) : !sh
  %h:2 = fp8gemm.dispatch_matmul a(%a#0 : !q) scales<1x128>(%a#1 : !s) b(%b1 : !b) scales<128x128>(%s1 : !sb)
      ids(%ids : !ids) outs(%e3 : !h) scales(%e4 : !sh) {power_of_two} epilogue {
  ^bb0(%total: f32):
    %low = arith.constant -2.0 : f32
    %high = arith.constant 4.0 : f32
    %whole = math.floor %total : f32
    %above = arith.maxnumf %whole, %low : f32
    %clamped = arith.minnumf %above, %high : f32
    fp8gemm.yield %clamped
  } -> !h, !sh
  %e5 = tensor.empty(%t) : !w
  %positive = linalg.abs ins(%weights : !w) outs(%e5 : !w) -> !w
  %result = fp8gemm.combine_matmul a(%h#0 : !h) scales<1x128>(%h#1 : !sh) b(%b2 : !b) scales<128x128>(%s2 : !sb)
      ids(%ids : !ids) weights(%positive : !w) outs(%d : !x) -> !x
  return %result : !x
}
