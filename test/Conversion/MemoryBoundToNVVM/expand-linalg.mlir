// RUN: fp8-opt %s --fp8gemm-expand-linalg --split-input-file --verify-diagnostics | FileCheck %s

// DOCS(expand-linalg): linalg|forall|transfer|negf
// CHECK-LABEL: @elementwise
//       CHECK: cf.assert %{{.*}}, "the tensors of an elementwise op or a reduction differ in size"
//       CHECK: cf.assert %{{.*}}, "an elementwise op or a reduction needs more than 2^31 threads
//       CHECK: scf.forall (%{{.*}}) in (256)
//       CHECK: vector.transfer_read {{.*}} vector<4xf32>
// CHECK-COUNT-4: arith.negf
//       CHECK: vector.transfer_write
func.func @elementwise(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.negf ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}

// CHECK-LABEL: @transpose
// CHECK-COUNT-16: memref.load
//       CHECK: vector.transfer_write {{.*}} vector<16xf8E4M3FN>
func.func @transpose(%x: memref<64x32xf8E4M3FN>, %y: memref<32x64xf8E4M3FN>) {
  linalg.transpose ins(%x : memref<64x32xf8E4M3FN>) outs(%y : memref<32x64xf8E4M3FN>) permutation = [1, 0]
  return
}

// CHECK-LABEL: @long_reduction
//       CHECK: scf.for {{.*}} step %c32_i32
// CHECK-COUNT-5: nvvm.shfl.sync bfly
//       CHECK: memref.store
func.func @long_reduction(%x: memref<8x100xf32>, %y: memref<8xf32>) {
  linalg.reduce {arith.maximumf} ins(%x : memref<8x100xf32>) outs(%y : memref<8xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: @ordered_reduction
//   CHECK-NOT: shfl
func.func @ordered_reduction(%x: memref<8x100xf32>, %y: memref<8xf32>) {
  linalg.reduce {arith.subf} ins(%x : memref<8x100xf32>) outs(%y : memref<8xf32>) dimensions = [1]
  return
}

// -----

func.func @on_tensors(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{cannot run on the device: it must write to memrefs}}
  %0 = linalg.negf ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

func.func @nibbles(%x: memref<8xi4>, %y: memref<8xi4>) {
  // expected-error @+1 {{its elements must be integers or floats of 1, 8, 16, 32 or 64 bits}}
  linalg.copy ins(%x : memref<8xi4>) outs(%y : memref<8xi4>)
  return
}

// -----

func.func @shared(%x: memref<8xf32, 3>, %y: memref<8xf32>) {
  // expected-error @+1 {{its memrefs must be strided, and in the default memory space}}
  linalg.copy ins(%x : memref<8xf32, 3>) outs(%y : memref<8xf32>)
  return
}

// -----

func.func @race(%x: memref<8xf32>, %y: memref<f32>) {
  // expected-error @+1 {{each result must be indexed by the parallel loops, and only by those}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["parallel"]}
      ins(%x : memref<8xf32>) outs(%y : memref<f32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}
