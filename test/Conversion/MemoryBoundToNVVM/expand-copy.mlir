// RUN: fp8-opt %s --fp8gemm-expand-copy --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: %[[VIEW:.*]] = fp8gemm.gather_rows
// CHECK: vector.transfer_read %[[VIEW]]{{.*}} vector<8xf32>
// CHECK-COUNT-8: vector.transfer_write {{.*}} %arg2{{.*}} vector<1xf32>
// DOCS(expand-copy --canonicalize): copy|forall|transfer_read
func.func @scales(%source: memref<?x16xf32>, %order: memref<?xi32>, %sorted: memref<?x16xf32>) {
  %view = fp8gemm.gather_rows %source[%order] choices 2 : memref<?x16xf32>, memref<?xi32> -> memref<?x16xf32>
  memref.copy %view, %sorted : memref<?x16xf32> to memref<?x16xf32>
  return
}

// -----

func.func @data(%source: memref<?x16xbf16>, %order: memref<?xi32>, %sorted: memref<?x16xbf16>) {
  %view = fp8gemm.gather_rows %source[%order] choices 2 : memref<?x16xbf16>, memref<?xi32> -> memref<?x16xbf16>
  // expected-error @+1 {{can copy gathered rows only of a matrix of f32}}
  memref.copy %view, %sorted : memref<?x16xbf16> to memref<?x16xbf16>
  return
}
