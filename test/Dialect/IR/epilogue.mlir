// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

!a = tensor<?x128xf8E4M3FN>
!s = tensor<?x1xf32>
!d = tensor<?x?xbf16>

// CHECK-LABEL: @every_input
// CHECK: ins(scalar %arg2 : tensor<f32>, row %arg3 : tensor<?xf16>, column %arg3 : tensor<?xf16>, element %arg4 : tensor<?x?xbf16>)
// CHECK-SAME: outs(%arg5 : tensor<?x?xbf16>) epilogue {
// CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: f32, %[[ALPHA:.*]]: f32, %{{.*}}: f16, %{{.*}}: f16, %{{.*}}: bf16):
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[TOTAL]], %[[ALPHA]]
// CHECK-NEXT: fp8gemm.yield %[[SCALED]]
// CHECK-NEXT: } -> tensor<?x?xbf16>
func.func @every_input(%a: !a, %s: !s, %one: tensor<f32>, %list: tensor<?xf16>, %all: !d, %d: !d) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
      ins(scalar %one : tensor<f32>, row %list : tensor<?xf16>, column %list : tensor<?xf16>,
          element %all : !d)
      outs(%d : !d) epilogue {
  ^bb0(%total: f32, %alpha: f32, %weight: f16, %bias: f16, %residual: bf16):
    %scaled = arith.mulf %total, %alpha : f32
    fp8gemm.yield %scaled
  } -> !d
  return
}

// CHECK-LABEL: @gated_to_fp8
// CHECK: outs(%arg2 : tensor<?x128xf8E4M3FN>) scales(%arg3 : tensor<?x1xf32>) {gated, power_of_two} epilogue {
// CHECK: } -> tensor<?x128xf8E4M3FN>, tensor<?x1xf32>
func.func @gated_to_fp8(%a: !a, %s: !s, %d: !a, %sd: !s) {
  %0:2 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s)
      outs(%d : !a) scales(%sd : !s) {gated, power_of_two} epilogue {
  ^bb0(%gate: f32, %up: f32):
    %product = arith.mulf %gate, %up : f32
    fp8gemm.yield %product
  } -> !a, !s
  return
}
