// The first loop ends before it starts, by a distance that differs from tile to tile. It must
// stay empty when it is unrolled.

// RUN: fp8-run %s --m 300 --exact | FileCheck %s

// CHECK: check passed: all 300 rows exactly equal the FP64 reference

!a = memref<?x384xf8E4M3FN, strided<[?, 1]>>
!sa = memref<?x3xf32, strided<[?, ?]>>
!b = memref<256x384xf8E4M3FN, strided<[?, 1]>>
!sb = memref<2x3xf32, strided<[?, ?]>>
!d = memref<?x256xf32, strided<[?, 1]>>
!operand = vector<128x128xf8E4M3FN>
!total = vector<128x128xf32>

func.func @empty_loop(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) attributes {
    fp8gemm.problem = {a = 0, a_scales = 1, b = 2, b_scales = 3, d = 4, a_block = [1, 128],
                       b_block = [128, 128], grouping = "none", alignment = 1,
                       accumulate = false, fast_accum = false, zero_padding = false}} {
  %first = arith.constant 0 : index
  %rows = memref.dim %a, %first : !a
  %m = arith.index_cast %rows : index to i32
  %n = arith.constant 256 : i32
  %depth = arith.constant 384 : i32
  %c128 = arith.constant 128 : i32
  %zero = arith.constant dense<0.0> : !total
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 3, consumers = 2, unroll = 2> {
    fp8gemm.for_each_tile (%m, %n, %depth) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %begin = arith.addi %k_end, %row : i32
      %none = scf.for %k = %begin to %k_end step %c128 iter_args(%sum = %zero) -> !total : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !b -> !operand
        %next = fp8gemm.scaled_dot lhs(%x : !operand) rhs(%y : !operand) total(%sum : !total)
        scf.yield %next : !total
      }
      %total = scf.for %k = %k_begin to %k_end step %c128 iter_args(%sum = %none) -> !total : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !b -> !operand
        %sx = fp8gemm.load_scales <1x128> %sa[%row, %k] step 1 : !sa -> vector<128xf32>
        %sy = fp8gemm.load_scales <128x128> %sb[%column, %k] step 128 : !sb -> vector<1xf32>
        %next = fp8gemm.scaled_dot lhs(%x : !operand scales %sx : vector<128xf32>)
            rhs(%y : !operand scales %sy : vector<1xf32>) total(%sum : !total)
        scf.yield %next : !total
      }
      fp8gemm.store %total to %d[%row, %column] : !total, !d
    }
  }
  return
}
