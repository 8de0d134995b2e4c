// RUN: fp8-opt %s --split-input-file --fp8gemm-split-k --verify-diagnostics

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>
func.func @starts_at_one(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %one = arith.constant dense<1.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 3> {
    // expected-error @+1 {{cannot be split: it needs one loop over its K, which adds products to an accumulator that starts at zero}}
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %one) -> !total : i32 {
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
func.func @part_of_k(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 3> {
    // expected-error @+1 {{cannot be split: it needs one loop over its K, which adds products to an accumulator that starts at zero}}
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %n step %c128 iter_args(%sum = %zero) -> !total : i32 {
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
func.func @not_a_sum(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 3> {
    // expected-error @+1 {{cannot be split: it needs one loop over its K, which adds products to an accumulator that starts at zero}}
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %next = fp8gemm.scaled_dot lhs(%a : !tokens scales %s : vector<8xf32>) rhs(%b : !weights)
            total(%sum : !total)
        %square = arith.mulf %next, %next : !total
        scf.yield %square : !total
      }
      fp8gemm.store %total to %d[%row, %column] : !total, !floats
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>
!a = memref<?x?xf8E4M3FN>
!operand = vector<64x128xf8E4M3FN>

func.func @beside_the_sum(%a: !a, %d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      %step = arith.constant 128 : i32
      %sum = scf.for %k = %k_begin to %k_end step %step iter_args(%total = %zero) -> !tile : i32 {
        %operand = fp8gemm.load %a[%row, %k] : !a -> !operand
        %next = fp8gemm.dot %operand, %operand plus %total : !operand, !operand -> !tile
        scf.yield %next : !tile
      }
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{does not store the sum over K}}
      fp8gemm.store %x add to %d[%row, %column] : !tile, !d
      fp8gemm.store %sum add to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @no_sum(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{does not store the sum over K}}
      fp8gemm.store %x add to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @fill(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      fp8gemm.store %zero to %d[%row, %column] : !tile, !d
    }
  }
  return
}
