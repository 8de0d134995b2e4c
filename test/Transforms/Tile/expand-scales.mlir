// RUN: fp8-opt %s --split-input-file --fp8gemm-expand-scales | FileCheck %s

!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// The scales are read before the product starts.
// CHECK-LABEL: @both
// CHECK-DAG: %[[ROWS:.*]] = fp8gemm.spread %arg1 over rows
// CHECK-DAG: %[[COLUMNS:.*]] = fp8gemm.spread %arg2 over columns
// CHECK: %[[PRODUCT:.*]] = fp8gemm.dot %arg0, %arg0 :
// CHECK: %[[SCALE:.*]] = arith.mulf %[[ROWS]], %[[COLUMNS]]
// CHECK: math.fma %[[PRODUCT]], %[[SCALE]], %arg3
// DOCS(expand-scales): = (fp8gemm|arith|math)
func.func @both(%a: !operand, %sa: vector<64xf32>, %sb: vector<1xf32>, %total: !total) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %0 = fp8gemm.scaled_dot lhs(%a : !operand scales %sa : vector<64xf32>)
        rhs(%a : !operand scales %sb : vector<1xf32>) total(%total : !total)
  }
  return
}

// -----

!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// CHECK-LABEL: @one
// CHECK: %[[SCALE:.*]] = fp8gemm.spread %arg2 over columns
// CHECK-NEXT: %[[PRODUCT:.*]] = fp8gemm.dot
// CHECK-NEXT: math.fma %[[PRODUCT]], %[[SCALE]], %arg3
func.func @one(%a: !operand, %sa: vector<64xf32>, %sb: vector<1xf32>, %total: !total) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %0 = fp8gemm.scaled_dot lhs(%a : !operand)
        rhs(%a : !operand scales %sb : vector<1xf32>) total(%total : !total)
  }
  return
}

// -----

!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// The product is still promoted, and not chained in the tensor core.
// CHECK-LABEL: @none
// CHECK: %[[PRODUCT:.*]] = fp8gemm.dot %arg0, %arg0 :
// CHECK-NEXT: arith.addf %[[PRODUCT]], %arg3
func.func @none(%a: !operand, %sa: vector<64xf32>, %sb: vector<1xf32>, %total: !total) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %0 = fp8gemm.scaled_dot lhs(%a : !operand)
        rhs(%a : !operand) total(%total : !total)
  }
  return
}

// -----

!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>

// The third product takes the third byte.
// CHECK-LABEL: @word_of_exponents
// CHECK: %[[WORDS:.*]] = fp8gemm.spread %arg1 over rows {{.*}} vector<64x64xi32>
// CHECK: %[[SHIFT:.*]] = arith.constant dense<16>
// CHECK: arith.shrui %[[WORDS]], %[[SHIFT]]
// CHECK: math.fma
func.func @word_of_exponents(%a: !operand, %words: vector<64xi32>, %total: !total) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %0 = fp8gemm.scaled_dot lhs(%a : !operand scales %words : vector<64xi32>)
        rhs(%a : !operand) total(%total : !total) from 64 depth 32
  }
  return
}
