// A kernel written as roles and rings, in a shape that the passes never make: one warp
// loads operands and scales alike, and the consumer has two products in flight.

// RUN: fp8-run %s --m 300 --exact | FileCheck %s

// CHECK: check passed: all 300 rows exactly equal the FP64 reference

!a = memref<?x384xf8E4M3FN, strided<[?, 1]>>
!sa = memref<?x3xf32, strided<[?, ?]>>
!b = memref<256x384xf8E4M3FN, strided<[?, 1]>>
!sb = memref<2x3xf32, strided<[?, ?]>>
!d = memref<?x256xf32, strided<[?, 1]>>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!rows = !fp8gemm.buffer<64xf32>
!one = !fp8gemm.buffer<1xf32>
!out = !fp8gemm.buffer<64x32xf32, swizzle = 128>
!half = vector<64x32xf32>

func.func @level_2(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) attributes {
    fp8gemm.problem = {a = 0, a_scales = 1, b = 2, b_scales = 3, d = 4, a_block = [1, 128],
                       b_block = [128, 128], grouping = "none", alignment = 1,
                       accumulate = false, fast_accum = false, zero_padding = false}} {
  %first = arith.constant 0 : index
  %rows = memref.dim %a, %first : !a
  %m = arith.index_cast %rows : index to i32
  %n = arith.constant 256 : i32
  %depth = arith.constant 384 : i32
  %c128 = arith.constant 128 : i32
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %zero = arith.constant dense<0.0> : !half
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 3> {
    %in = fp8gemm.ring : <3 x [!tile, !tile, !rows, !one]>
    %out = fp8gemm.ring : <2 x [!out, !out]>

    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%m, %n, %depth) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        scf.for %k = %k_begin to %k_end step %c128 : i32 {
          %slot, %x, %y, %sx, %sy = fp8gemm.ring.acquire %in : <3 x [!tile, !tile, !rows, !one]>
          fp8gemm.copy_in %a[%row, %k] to %x of %slot : !a, !tile
          fp8gemm.copy_in %b[%column, %k] to %y of %slot : !b, !tile
          fp8gemm.copy_scales <1x128> %sa[%row, %k] step 1 to %sx of %slot : !sa, !rows
          fp8gemm.copy_scales <128x128> %sb[%column, %k] step 64 to %sy of %slot : !sb, !one
          fp8gemm.ring.commit %slot
        }
      }
    }

    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%m, %n, %depth) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %total:2 = scf.for %k = %k_begin to %k_end step %c128
            iter_args(%left = %zero, %right = %zero) -> (!half, !half) : i32 {
          %slot, %x, %y, %sx, %sy = fp8gemm.ring.wait %in : <3 x [!tile, !tile, !rows, !one]>
          %of_rows = fp8gemm.read_scales %sx[%c0] run 1 over rows : !rows -> !half
          %of_block = fp8gemm.read_scales %sy[%c0] run 64 over columns : !one -> !half
          %0 = fp8gemm.mma.start %x[%c0], %y[%c0] : !tile, !tile -> <!half>
          %1 = fp8gemm.mma.start %x[%c0], %y[%c32] : !tile, !tile -> <!half>
          %2 = fp8gemm.mma.wait %0 : <!half>
          %3 = fp8gemm.mma.wait %1 : <!half>
          fp8gemm.ring.release %slot
          %scale = arith.mulf %of_rows, %of_block : !half
          %4 = math.fma %2, %scale, %left : !half
          %5 = math.fma %3, %scale, %right : !half
          scf.yield %4, %5 : !half, !half
        }
        %free, %to:2 = fp8gemm.ring.acquire %out : <2 x [!out, !out]>
        fp8gemm.write %total#0 to %to#0 : !half, !out
        fp8gemm.write %total#1 to %to#1 : !half, !out
        fp8gemm.ring.commit %free
      }
    }

    fp8gemm.role storer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%m, %n, %depth) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %middle = arith.addi %column, %c32 : i32
        %slot, %from:2 = fp8gemm.ring.wait %out : <2 x [!out, !out]>
        fp8gemm.copy_out %from#0 to %d[%row, %column] : !out, !d
        fp8gemm.copy_out %from#1 to %d[%row, %middle] : !out, !d
        fp8gemm.ring.release %slot
      }
    }
  }
  return
}
