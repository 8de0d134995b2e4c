// RUN: fp8-opt %s --fp8gemm-lower-dynamic-reshapes | FileCheck %s

// CHECK-DAG: #[[PRODUCT:.*]] = affine_map<()[s0, s1] -> (s0 * s1)>

// CHECK-LABEL: @batch_and_sequence
//       CHECK: %[[BASE:.*]], %[[OFFSET:.*]], %{{.*}}:2, %[[STRIDES:.*]]:2 = memref.extract_strided_metadata %arg0
//       CHECK: %[[OUTER:.*]] = affine.apply #[[PRODUCT]]()[%[[STRIDES]]#0, %arg2]
//       CHECK: memref.reinterpret_cast %[[BASE]] to offset: [%[[OFFSET]]], sizes: [%arg1, %arg2, 4],
//  CHECK-SAME:   strides: [%[[OUTER]], %[[STRIDES]]#0, 1]
// DOCS(lower-dynamic-reshapes): = (memref|affine\.apply)
func.func @batch_and_sequence(%rows: memref<?x4xf32, strided<[?, 1], offset: ?>>, %b: index, %s: index)
    -> memref<?x?x4xf32, strided<[?, ?, 1], offset: ?>> {
  %0 = memref.expand_shape %rows [[0, 1], [2]] output_shape [%b, %s, 4]
      : memref<?x4xf32, strided<[?, 1], offset: ?>> into memref<?x?x4xf32, strided<[?, ?, 1], offset: ?>>
  return %0 : memref<?x?x4xf32, strided<[?, ?, 1], offset: ?>>
}

// CHECK-LABEL: @constant_size
//       CHECK: memref.reinterpret_cast {{.*}} strides: [12, 4, 1]
func.func @constant_size(%rows: memref<?x4xf32>, %b: index) -> memref<?x?x4xf32> {
  %s = arith.constant 3 : index
  %0 = memref.expand_shape %rows [[0, 1], [2]] output_shape [%b, %s, 4] : memref<?x4xf32> into memref<?x?x4xf32>
  return %0 : memref<?x?x4xf32>
}

// CHECK-LABEL: @one_dynamic_size
//  CHECK-NEXT: memref.expand_shape
func.func @one_dynamic_size(%rows: memref<?x4xf32>, %s: index) -> memref<2x?x4xf32> {
  %0 = memref.expand_shape %rows [[0, 1], [2]] output_shape [2, %s, 4] : memref<?x4xf32> into memref<2x?x4xf32>
  return %0 : memref<2x?x4xf32>
}
