module {
  func.func @stored(%arg0: memref<?x256xf8E4M3FN, strided<[?, ?], offset: ?>> {fp8gemm.name = "a"}, %arg1: memref<?x2xf32, strided<[?, ?], offset: ?>> {fp8gemm.name = "a_scales"}, %arg2: memref<3x64x256xf8E4M3FN, strided<[?, ?, ?], offset: ?>> {fp8gemm.name = "b"}, %arg3: memref<3x1x2xf32, strided<[?, ?, ?], offset: ?>> {fp8gemm.name = "b_scales"}, %arg4: memref<3xi32, strided<[?], offset: ?>> {fp8gemm.name = "groups"}, %arg5: memref<3x64xf32, strided<[?, ?], offset: ?>> {fp8gemm.name = "input_0"}, %arg6: memref<?x64xbf16, strided<[?, ?], offset: ?>> {fp8gemm.name = "d"}) -> memref<?x64xbf16, strided<[?, ?], offset: ?>> attributes {fp8gemm.problem = {a = 0 : i64, a_block = [1, 128], a_scales = 1 : i64, accumulate = true, alignment = 1 : i64, b = 2 : i64, b_block = [128, 128], b_scales = 3 : i64, d = 6 : i64, epilogue = {gated = false, inputs = [{argument = 5 : i64, kind = "column"}], result = 2 : i64, steps = [{op = "arith.addf", operands = [0, 1], type = "f32"}]}, fast_accum = false, grouping = "offsets", groups = 4 : i64, zero_padding = false}} {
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
      fp8gemm.for_each_tile (%6, %c64_i32, %c256_i32) groups<offsets>(%arg4 : memref<3xi32, strided<[?], offset: ?>>) count %c3_i32 {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %7 = scf.for %arg7 = %k_begin to %k_end step %c128_i32 iter_args(%arg8 = %cst) -> (vector<64x16xf32>)  : i32 {
          %15 = fp8gemm.load %arg0[%row, %arg7] : memref<?x256xf8E4M3FN, strided<[?, ?], offset: ?>> -> vector<64x128xf8E4M3FN>
          %16 = fp8gemm.load %arg2[%group, %column, %arg7] : memref<3x64x256xf8E4M3FN, strided<[?, ?, ?], offset: ?>> -> vector<16x128xf8E4M3FN>
          %17 = fp8gemm.load_scales <1x128> %arg1[%row, %arg7] step 1 : memref<?x2xf32, strided<[?, ?], offset: ?>> -> vector<64xf32>
          %18 = fp8gemm.load_scales <128x128> %arg3[%group, %column, %arg7] step 16 : memref<3x1x2xf32, strided<[?, ?, ?], offset: ?>> -> vector<1xf32>
          %19 = fp8gemm.scaled_dot lhs(%15 : vector<64x128xf8E4M3FN> scales %17 : vector<64xf32>) rhs(%16 : vector<16x128xf8E4M3FN> scales %18 : vector<1xf32>) total(%arg8 : vector<64x16xf32>)
          scf.yield %19 : vector<64x16xf32>
        }
        %8 = fp8gemm.load_scales %arg5[%group, %column] step 1 : memref<3x64xf32, strided<[?, ?], offset: ?>> -> vector<16xf32>
        %9 = fp8gemm.spread %8 over columns : vector<16xf32> -> vector<64x16xf32>
        %10 = arith.addf %7, %9 : vector<64x16xf32>
        %11 = fp8gemm.load %arg6[%row, %column] : memref<?x64xbf16, strided<[?, ?], offset: ?>> -> vector<64x16xbf16>
        %12 = arith.extf %11 : vector<64x16xbf16> to vector<64x16xf32>
        %13 = arith.addf %10, %12 : vector<64x16xf32>
        %14 = arith.truncf %13 : vector<64x16xf32> to vector<64x16xbf16>
        fp8gemm.store %14 to %arg6[%row, %column] until %row_end : vector<64x16xbf16>, memref<?x64xbf16, strided<[?, ?], offset: ?>>
      }
    }
    return %arg6 : memref<?x64xbf16, strided<[?, ?], offset: ?>>
  }
}

