// RUN: fp8-opt %s --split-input-file --fp8gemm-split-k --verify-diagnostics

!floats = memref<?x?xf32>
!tokens = vector<8x128xf8E4M3FN>
!weights = vector<64x128xf8E4M3FN>
!total = vector<8x64xf32>
func.func @starts_at_one(%d: !floats, %n: i32, %a: !tokens, %b: !weights, %s: vector<8xf32>) {
  %c128 = arith.constant 128 : i32
  %one = arith.constant dense<1.0> : !total
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 3> {
    // expected-error @+1 {{cannot be split: it needs one loop over its K, which adds products to a total that starts at zero}}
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
    // expected-error @+1 {{cannot be split: it needs one loop over its K, which adds products to a total that starts at zero}}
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
    // expected-error @+1 {{cannot be split: it needs one loop over its K, which adds products to a total that starts at zero}}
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
