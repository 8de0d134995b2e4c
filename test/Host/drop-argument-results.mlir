// RUN: fp8-opt %s --fp8gemm-drop-argument-results | FileCheck %s

// CHECK: func.func @exported(%arg0: memref<4xf32>, %arg1: i32) -> i32
// DOCS(drop-argument-results types): func|arith|return
func.func @exported(%d: memref<4xf32>, %count: i32) -> (memref<4xf32>, i32) {
  %twice = arith.addi %count, %count : i32
  return %d, %twice : memref<4xf32>, i32
}

// So a function that returns its destination only launches.
// RUN: fp8-opt %examples/moe.mlir --fp8gemm-lower-to-host \
// RUN:   | FileCheck %s --check-prefix=HOST --implicit-check-not='call @' --implicit-check-not=memref.copy

// HOST: llvm.call @fp8gemmHostLaunch

// RUN: fp8-opt %s --fp8gemm-drop-argument-results | FileCheck %s --check-prefix=SHAPE

// Only the first result has the argument's shape.
// SHAPE: func.func @reshaped(%arg0: memref<?x?xf32>) -> memref<?x?xf32>
// SHAPE: %[[TURNED:.*]] = memref.expand_shape {{.*}} output_shape [%dim_0, %dim]
// SHAPE: return %[[TURNED]]
func.func @reshaped(%d: memref<?x?xf32>) -> (memref<?x?xf32>, memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = memref.dim %d, %c0 : memref<?x?xf32>
  %s = memref.dim %d, %c1 : memref<?x?xf32>
  %flat = memref.collapse_shape %d [[0, 1]] : memref<?x?xf32> into memref<?xf32>
  %same = memref.expand_shape %flat [[0, 1]] output_shape [%b, %s] : memref<?xf32> into memref<?x?xf32>
  %turned = memref.expand_shape %flat [[0, 1]] output_shape [%s, %b] : memref<?xf32> into memref<?x?xf32>
  return %same, %turned : memref<?x?xf32>, memref<?x?xf32>
}
