// RUN: fp8-opt %s --fp8gemm-expand-combine --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: vector.transfer_read %arg0{{.*}} vector<8xbf16>
// CHECK-NEXT: vector.transfer_read %arg0{{.*}} vector<8xbf16>
// CHECK: %[[FIRST:.*]] = math.fma {{.*}} vector<8xf32>
// CHECK: %[[SUM:.*]] = math.fma {{.*}}, %[[FIRST]] : vector<8xf32>
// CHECK: arith.truncf %[[SUM]] : vector<8xf32> to vector<8xf16>
// DOCS(expand-combine): \.combine|forall|transfer|fma|truncf
func.func @combine(%x: memref<?x?xbf16>, %rows: memref<?x2xi32>, %weights: memref<?x2xf32>,
                   %d: memref<?x?xf16>) {
  fp8gemm.combine x(%x : memref<?x?xbf16>) rows(%rows : memref<?x2xi32>)
      weights(%weights : memref<?x2xf32>) outs(%d : memref<?x?xf16>)
  return
}

// -----

func.func @on_tensors(%x: tensor<4x2xf32>, %rows: tensor<4x2xi32>) -> tensor<4x2xf32> {
  // expected-error @+1 {{must go through one-shot-bufferize before expand-combine}}
  %d = fp8gemm.combine x(%x : tensor<4x2xf32>) rows(%rows : tensor<4x2xi32>)
      weights(%x : tensor<4x2xf32>) outs(%x : tensor<4x2xf32>) -> tensor<4x2xf32>
  return %d : tensor<4x2xf32>
}
