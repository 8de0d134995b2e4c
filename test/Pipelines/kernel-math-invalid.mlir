// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-lower-to-nvvm

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @tangent(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{'math.tan' op is not supported in a kernel}}
      %y = math.tan %x : !tile
      fp8gemm.store %y to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @sine(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{'math.sin' op is not supported in a kernel}}
      %y = math.sin %x : !tile
      fp8gemm.store %y to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @remainder(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{'arith.remf' op is not supported in a kernel}}
      %y = arith.remf %x, %x : !tile
      fp8gemm.store %y to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>
!wide = vector<64x64xf128>

func.func @quadruple(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{op is not supported in a kernel on values of type 'f128'}}
      %wide = arith.extf %x : !tile to !wide
      %square = arith.mulf %wide, %wide : !wide
      %y = arith.truncf %square : !wide to !tile
      fp8gemm.store %y to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>
!narrow = vector<64x64xf8E4M3FN>

func.func @fp8(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      %narrow = arith.truncf %x : !tile to !narrow
      // expected-error @+1 {{a tile of FP8, which can only be rounded from f32, and stored}}
      %y = arith.extf %narrow : !narrow to !tile
      fp8gemm.store %y to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

gpu.module @intrinsic {
  llvm.func @kernel(%x: f32) -> f32 {
    // expected-error @+1 {{'llvm.intr.tanh' op is not supported in a kernel}}
    %y = llvm.intr.tanh(%x) : (f32) -> f32
    llvm.return %y : f32
  }
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

func.func @in_an_epilogue(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{'math.sin' op is not supported in an epilogue}}
    %y = math.sin %x : f32
    fp8gemm.yield %y
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

func.func @negative_power(%a: !a, %b: !b, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %power = arith.constant -2 : i32
    // expected-error @+1 {{'math.fpowi' op is not supported in an epilogue}}
    %y = math.fpowi %x, %power : f32, i32
    fp8gemm.yield %y
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x256xf32>

func.func @ignores_the_product(%a: !a, %b: !b, %s: !s, %d: !d) {
  // expected-error @+1 {{has an epilogue that ignores the product}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !d) epilogue {
  ^bb0(%x: f32):
    %y = arith.constant 1.0 : f32
    fp8gemm.yield %y
  }
  return
}
