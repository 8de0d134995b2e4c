// RUN: fp8-opt %s --fp8gemm-expand-route --canonicalize | FileCheck %s

// A CTA for each expert, and one for those that live elsewhere.
// CHECK: scf.if
// CHECK: scf.forall (%{{.*}}) in (5)
// CHECK-NEXT: scf.forall (%{{.*}}) in (256)
// CHECK: scf.for %
// CHECK: vector.transfer_read %arg0{{.*}} vector<2xi64>
// CHECK: %[[START:.*]] = gpu.all_reduce add
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %[[START]])
// CHECK: fp8gemm.prefix_sum
// CHECK: vector.transfer_write {{.*}} %arg1
// CHECK: vector.transfer_write {{.*}} %arg2
// CHECK: } else {
// CHECK: scf.forall (%{{.*}}) in (1024)
// DOCS(expand-route --canonicalize): \.route|scf.if|forall|reduce|prefix
func.func @route(%ids: memref<?x2xi64>, %rows: memref<?x2xi32>, %ends: memref<4xi32>) {
  fp8gemm.route ids(%ids : memref<?x2xi64>) outs(%rows : memref<?x2xi32>) ends(%ends : memref<4xi32>)
  return
}
