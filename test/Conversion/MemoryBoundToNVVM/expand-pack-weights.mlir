// RUN: fp8-opt %s --fp8gemm-expand-pack-weights --canonicalize | FileCheck %s

// One loop packs the groups, and carries the range of their exponents to the second.
// CHECK: %[[RANGE:.*]]:2 = scf.for
// CHECK:   vector.transfer_read %arg0{{.*}} vector<4xi32>
// CHECK:   vector.transfer_write %{{.*}}, %arg2
// CHECK:   vector.transfer_read %arg1{{.*}} vector<1xf8E8M0FNU>
// CHECK: scf.for
// CHECK:   vector.transfer_read %arg1{{.*}} vector<4xf8E8M0FNU>
// CHECK:   arith.subi %[[RANGE]]#1, %[[RANGE]]#0
// CHECK:   vector.transfer_write %{{.*}}, %arg3
// DOCS(expand-pack-weights --canonicalize): pack_weights|forall|scf.for|transfer
func.func @pack(%data: memref<64x32xi32>, %scales: memref<64x8xf8E8M0FNU>,
                %b: memref<64x32xi32>, %b_scales: memref<64x2xi32>) {
  fp8gemm.pack_weights<mxfp4> data(%data : memref<64x32xi32>) scales(%scales : memref<64x8xf8E8M0FNU>)
      outs(%b : memref<64x32xi32>) scales(%b_scales : memref<64x2xi32>)
  return
}
