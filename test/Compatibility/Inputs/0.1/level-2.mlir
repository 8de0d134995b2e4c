module {
  func.func @stored(%arg0: memref<?x256xf8E4M3FN, strided<[?, ?], offset: ?>> {fp8gemm.name = "a"}, %arg1: memref<?x2xf32, strided<[?, ?], offset: ?>> {fp8gemm.name = "a_scales"}, %arg2: memref<3x64x256xf8E4M3FN, strided<[?, ?, ?], offset: ?>> {fp8gemm.name = "b"}, %arg3: memref<3x1x2xf32, strided<[?, ?, ?], offset: ?>> {fp8gemm.name = "b_scales"}, %arg4: memref<3xi32, strided<[?], offset: ?>> {fp8gemm.name = "groups"}, %arg5: memref<3x64xf32, strided<[?, ?], offset: ?>> {fp8gemm.name = "input_0"}, %arg6: memref<?x64xbf16, strided<[?, ?], offset: ?>> {fp8gemm.name = "d"}) -> memref<?x64xbf16, strided<[?, ?], offset: ?>> attributes {fp8gemm.problem = {a = 0 : i64, a_block = [1, 128], a_scales = 1 : i64, accumulate = true, alignment = 1 : i64, b = 2 : i64, b_block = [128, 128], b_scales = 3 : i64, d = 6 : i64, epilogue = {gated = false, inputs = [{argument = 5 : i64, kind = "column"}], result = 2 : i64, steps = [{op = "arith.addf", operands = [0, 1], type = "f32"}]}, fast_accum = false, grouping = "offsets", groups = 4 : i64, zero_padding = false}} {
    %c0_i32 = arith.constant 0 : i32
    %c128_i32 = arith.constant 128 : i32
    %cst = arith.constant dense<0.000000e+00> : vector<64x16xf32>
    %c3_i32 = arith.constant 3 : i32
    %c256_i32 = arith.constant 256 : i32
    %c64_i32 = arith.constant 64 : i32
    %c1073741824_i64 = arith.constant 1073741824 : i64
    %c0 = arith.constant 0 : index
    %dim = memref.dim %arg0, %c0 : memref<?x256xf8E4M3FN, strided<[?, ?], offset: ?>>
    %0 = arith.index_cast %dim : index to i64
    %1 = arith.cmpi sle, %0, %c1073741824_i64 : i64
    cf.assert %1, "dimension 0 of a must be from 0 to 1073741824"
    %dim_0 = memref.dim %arg6, %c0 : memref<?x64xbf16, strided<[?, ?], offset: ?>>
    %2 = arith.index_cast %dim_0 : index to i64
    %3 = arith.cmpi eq, %2, %0 : i64
    cf.assert %3, "dimension 0 of d must equal dimension 0 of a"
    %dim_1 = memref.dim %arg1, %c0 : memref<?x2xf32, strided<[?, ?], offset: ?>>
    %4 = arith.index_cast %dim_1 : index to i64
    %5 = arith.cmpi eq, %4, %0 : i64
    cf.assert %5, "dimension 0 of a_scales must equal dimension 0 of a"
    %6 = arith.trunci %0 : i64 to i32
    fp8gemm.launch <tile_m = 64, tile_n = 16, stages = 2> {
      %7 = fp8gemm.ring : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <16x128xf8E4M3FN, swizzle = 128>, <64xf32>, <1xf32>]>
      %8 = fp8gemm.ring : <2 x [<16xf32>]>
      fp8gemm.role tile_loader x 1 {
      ^bb0(%replica: i32):
        fp8gemm.for_each_tile (%6, %c64_i32, %c256_i32) groups<offsets>(%arg4 : memref<3xi32, strided<[?], offset: ?>>) count %c3_i32 {
        ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
          scf.for %arg7 = %k_begin to %k_end step %c128_i32  : i32 {
            %slot, %buffers:4 = fp8gemm.ring.acquire %7 : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <16x128xf8E4M3FN, swizzle = 128>, <64xf32>, <1xf32>]>
            fp8gemm.copy_in %arg0[%row, %arg7] to %buffers#0 of %slot : memref<?x256xf8E4M3FN, strided<[?, ?], offset: ?>>, !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
            fp8gemm.copy_in %arg2[%group, %column, %arg7] to %buffers#1 of %slot : memref<3x64x256xf8E4M3FN, strided<[?, ?, ?], offset: ?>>, !fp8gemm.buffer<16x128xf8E4M3FN, swizzle = 128>
            fp8gemm.ring.commit %slot
          }
        }
      }
      fp8gemm.role scale_loader x 1 {
      ^bb0(%replica: i32):
        fp8gemm.for_each_tile (%6, %c64_i32, %c256_i32) groups<offsets>(%arg4 : memref<3xi32, strided<[?], offset: ?>>) count %c3_i32 {
        ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
          scf.for %arg7 = %k_begin to %k_end step %c128_i32  : i32 {
            %slot_2, %buffers_3:4 = fp8gemm.ring.acquire %7 : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <16x128xf8E4M3FN, swizzle = 128>, <64xf32>, <1xf32>]>
            fp8gemm.copy_scales <1x128> %arg1[%row, %arg7] step 1 to %buffers_3#2 of %slot_2 : memref<?x2xf32, strided<[?, ?], offset: ?>>, !fp8gemm.buffer<64xf32>
            fp8gemm.copy_scales <128x128> %arg3[%group, %column, %arg7] step 16 to %buffers_3#3 of %slot_2 : memref<3x1x2xf32, strided<[?, ?, ?], offset: ?>>, !fp8gemm.buffer<1xf32>
            fp8gemm.ring.commit %slot_2
          }
          %slot, %buffers = fp8gemm.ring.acquire %8 : <2 x [<16xf32>]>
          fp8gemm.copy_scales %arg5[%group, %column] step 1 to %buffers of %slot : memref<3x64xf32, strided<[?, ?], offset: ?>>, !fp8gemm.buffer<16xf32>
          fp8gemm.ring.commit %slot
        }
      }
      fp8gemm.role consumer x 1 {
      ^bb0(%replica: i32):
        fp8gemm.for_each_tile (%6, %c64_i32, %c256_i32) groups<offsets>(%arg4 : memref<3xi32, strided<[?], offset: ?>>) count %c3_i32 {
        ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
          %9 = scf.for %arg7 = %k_begin to %k_end step %c128_i32 iter_args(%arg8 = %cst) -> (vector<64x16xf32>)  : i32 {
            %slot_2, %buffers_3:4 = fp8gemm.ring.wait %7 : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <16x128xf8E4M3FN, swizzle = 128>, <64xf32>, <1xf32>]>
            %16 = fp8gemm.read_scales %buffers_3#2[%c0_i32] run 1 over rows : <64xf32> -> vector<64x16xf32>
            %17 = fp8gemm.read_scales %buffers_3#3[%c0_i32] run 16 over columns : <1xf32> -> vector<64x16xf32>
            %18 = fp8gemm.mma.start %buffers_3#0[%c0_i32], %buffers_3#1[%c0_i32] : <64x128xf8E4M3FN, swizzle = 128>, <16x128xf8E4M3FN, swizzle = 128> -> <vector<64x16xf32>>
            %19 = fp8gemm.mma.wait %18 : <vector<64x16xf32>>
            fp8gemm.ring.release %slot_2
            %20 = arith.mulf %16, %17 : vector<64x16xf32>
            %21 = math.fma %19, %20, %arg8 : vector<64x16xf32>
            scf.yield %21 : vector<64x16xf32>
          }
          %slot, %buffers = fp8gemm.ring.wait %8 : <2 x [<16xf32>]>
          %10 = fp8gemm.read_scales %buffers[%c0_i32] run 1 over columns : <16xf32> -> vector<64x16xf32>
          fp8gemm.ring.release %slot
          %11 = arith.addf %9, %10 : vector<64x16xf32>
          %12 = fp8gemm.load %arg6[%row, %column] : memref<?x64xbf16, strided<[?, ?], offset: ?>> -> vector<64x16xbf16>
          %13 = arith.extf %12 : vector<64x16xbf16> to vector<64x16xf32>
          %14 = arith.addf %11, %13 : vector<64x16xf32>
          %15 = arith.truncf %14 : vector<64x16xf32> to vector<64x16xbf16>
          fp8gemm.store %15 to %arg6[%row, %column] until %row_end : vector<64x16xbf16>, memref<?x64xbf16, strided<[?, ?], offset: ?>>
        }
      }
    }
    return %arg6 : memref<?x64xbf16, strided<[?, ?], offset: ?>>
  }
}

