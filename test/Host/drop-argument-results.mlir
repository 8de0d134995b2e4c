// RUN: fp8-opt %s --fp8gemm-drop-argument-results | FileCheck %s

// CHECK: func.func @exported(%arg0: memref<4xf32>, %arg1: i32) -> i32
func.func @exported(%d: memref<4xf32>, %count: i32) -> (memref<4xf32>, i32) {
  %twice = arith.addi %count, %count : i32
  return %d, %twice : memref<4xf32>, i32
}

// So a function that returns its destination only launches.
// RUN: fp8-opt %examples/moe.mlir --fp8gemm-lower-to-host \
// RUN:   | FileCheck %s --check-prefix=HOST --implicit-check-not='call @' --implicit-check-not=memref.copy

// HOST: llvm.call @fp8gemmHostLaunch
