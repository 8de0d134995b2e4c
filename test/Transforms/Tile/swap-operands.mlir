// RUN: fp8-opt %s --split-input-file --fp8gemm-swap-operands | FileCheck %s

// A second run changes nothing.
// RUN: fp8-opt %s --split-input-file --fp8gemm-swap-operands --fp8gemm-swap-operands | FileCheck %s

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>

// The scales go with their operand, and the indices of the store stay as they were.
// CHECK-LABEL: @loop
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} -> (vector<64x8xf32>)
// CHECK: fp8gemm.scaled_dot lhs(%arg3 : {{[^ ]*}}) rhs(%arg2 : {{.*}} scales %arg4
// CHECK: fp8gemm.store transposed %[[TOTAL]] to %arg0[%row, %column] : vector<64x8xf32>
// DOCS(swap-operands types): for_each_tile|dot|store
func.func @loop(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %next = fp8gemm.scaled_dot lhs(%a : !tokens scales %s : vector<8xf32>) rhs(%b : !weights)
            total(%sum : !total)
        scf.yield %next : !total
      }
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>

// CHECK-LABEL: @epilogue
// CHECK: fp8gemm.load transposed %arg0[%row, %column] {{.*}} -> vector<64x8xf32>
// CHECK: fp8gemm.dot %arg3, %arg2 plus
// CHECK: fp8gemm.spread %arg4 over columns
// CHECK: arith.mulf {{.*}} vector<64x8xf32>
func.func @epilogue(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %old = fp8gemm.load %d[%row, %column] : !floats -> !total
      %product = fp8gemm.dot %a, %b plus %old : !tokens, !weights -> !total
      %scale = fp8gemm.spread %s over rows : vector<8xf32> -> !total
      %total = arith.mulf %product, %scale : !total
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>

// CHECK-LABEL: @not_asked_for
// CHECK: fp8gemm.scaled_dot lhs(%arg2
// CHECK: fp8gemm.store %
func.func @not_asked_for(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %next = fp8gemm.scaled_dot lhs(%a : !tokens scales %s : vector<8xf32>) rhs(%b : !weights)
            total(%sum : !total)
        scf.yield %next : !total
      }
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<16x64xf32>

// CHECK-LABEL: @integers
// CHECK: arith.index_cast {{.*}} : vector<64x16xi8> to vector<64x16xindex>
func.func @integers(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 16, tile_n = 64, stages = 2, swap = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      %bytes = arith.fptosi %x : !tile to vector<16x64xi8>
      %indices = arith.index_cast %bytes : vector<16x64xi8> to vector<16x64xindex>
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}
