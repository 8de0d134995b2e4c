// RUN: fp8-opt %s --fp8gemm-expand-map-ids --canonicalize | FileCheck %s

// All 64 bits of an id decide whether it is in the map.
// CHECK: vector.transfer_read %arg0{{.*}} vector<1xi64>
// CHECK: arith.cmpi ult, %{{.*}}, %c256_i64
// CHECK: %[[LOCAL:.*]] = vector.transfer_read %arg1[%{{.*}}], %c-1_i32
// CHECK: vector.transfer_write %[[LOCAL]], %arg2
// DOCS(expand-map-ids --canonicalize): map_ids|forall|transfer
func.func @map(%ids: memref<?x2xi64>, %map: memref<256xi32>, %d: memref<?x2xi32>) {
  fp8gemm.map_ids ids(%ids : memref<?x2xi64>) map(%map : memref<256xi32>) outs(%d : memref<?x2xi32>)
  return
}
