// RUN: fp8-opt %s --split-input-file --fp8gemm-stage-operands --verify-diagnostics

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>
func.func @hoisted_operand(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %a[%row, %k_begin] : !a -> !operand
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        // expected-error @+1 {{cannot use these operands or scales: a block must load all of its own first, and use them itself}}
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>
func.func @load_after_use(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
        %y = fp8gemm.load %b[%column, %k] : !a -> !operand
        // expected-error @+1 {{cannot use these operands or scales: a block must load all of its own first, and use them itself}}
        %product = fp8gemm.dot %x, %y : !operand, !operand -> !total
        %scales = fp8gemm.load_scales <1x128> %s[%row, %k] step 32 : !floats -> vector<2xf32>
        %spread = fp8gemm.spread %scales over rows : vector<2xf32> -> !total
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>
func.func @arithmetic_on_scales(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        %scales = fp8gemm.load_scales <1x128> %s[%row, %k] step 32 : !floats -> vector<2xf32>
        // expected-error @+1 {{cannot use these operands or scales: a block must load all of its own first, and use them itself}}
        %twice = arith.addf %scales, %scales : vector<2xf32>
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<60x128xf8E4M3FN>
!total = vector<64x64xf32>
func.func @operand_is_no_buffer(%a: !a, %b: !a, %s: !floats, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 5> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        // expected-error @+1 {{must load 128 columns of an operand, and a multiple of 8 rows up to 256}}
        %x = fp8gemm.load %a[%row, %k] : !a -> !operand
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!operand = vector<64x128xf8E4M3FN>
!total = vector<64x64xf32>
func.func @load_in_a_role(%a: !a, %row: i32, %k: i32) {
  // expected-error @+1 {{has roles, so it must copy operands and scales instead of loading them}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %x = fp8gemm.load %a[%row, %k] : !a -> !operand
    }
  }
  return
}

// -----

func.func @weights_on_the_right(%a: memref<64x128xf8E4M3FN>, %b: memref<64x16xi32>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %0 = fp8gemm.load %a[%i, %i] as a : memref<64x128xf8E4M3FN> -> vector<64x128xf8E4M3FN>
    %1 = fp8gemm.load %b[%i, %i] as b : memref<64x16xi32> -> vector<64x16xi32>
    %2 = fp8gemm.unpack<int4> %1 : vector<64x16xi32> -> vector<64x128xf8E4M3FN>
    // expected-error @+1 {{cannot use unpacked weights, which must be the left operand}}
    %3 = fp8gemm.dot %0, %2 : vector<64x128xf8E4M3FN>, vector<64x128xf8E4M3FN> -> vector<64x64xf32>
  }
  return
}
