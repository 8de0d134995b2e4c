// RUN: fp8-opt %s --fp8gemm-expand-route --canonicalize | FileCheck %s

// CHECK: fp8gemm.sm_count
// CHECK: scf.forall
// CHECK-NEXT: %[[COUNTS:.*]] = memref.alloc() : memref<2050xi32, 3>
// CHECK-NEXT: scf.forall (%{{.*}}) in (1024)

// All of the ids are counted.
// CHECK: vector.transfer_read %arg0{{.*}} vector<2xi64>
// CHECK: memref.atomic_rmw addi %{{.*}}, %[[COUNTS]]
// CHECK: gpu.barrier
// CHECK: fp8gemm.prefix_sum
// CHECK: vector.transfer_write {{.*}} %arg2

// Then the warps take turns to place the CTA's own.
// CHECK: vector.transfer_read %arg0{{.*}} vector<1xi64>
// CHECK: nvvm.match.sync any
// CHECK: scf.for
// CHECK: memref.store %{{.*}}, %[[COUNTS]]
// CHECK: gpu.barrier
// CHECK: vector.transfer_write {{.*}} %arg1
// CHECK: vector.transfer_write {{.*}} %arg3
// DOCS(expand-route --canonicalize): \.route|forall|alloc|prefix
func.func @route(%ids: memref<?x2xi64>, %rows: memref<?x2xi32>, %ends: memref<4xi32>,
                 %order: memref<?xi32>) {
  fp8gemm.route ids(%ids : memref<?x2xi64>) outs(%rows : memref<?x2xi32>) ends(%ends : memref<4xi32>) order(%order : memref<?xi32>)
  return
}
