// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-stage-operands --fp8gemm-specialize-warps

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @half_a_tile(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{stores a 64x64 tile, but the schedule's is 128x64}}
      fp8gemm.store %x add to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @load_after_store(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, store_stages = 1> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      fp8gemm.store %zero to %d[%row, %column] : !tile, !d
      // expected-error @+1 {{could overtake an earlier store to its memref, so it needs store_stages = 0}}
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @load_in_the_next_iteration(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, store_stages = 1> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      scf.for %k = %k_begin to %k_end step %n : i32 {
        // expected-error @+1 {{could overtake an earlier store to its memref, so it needs store_stages = 0}}
        %x = fp8gemm.load %d[%row, %column] : !d -> !tile
        fp8gemm.store %x to %d[%row, %column] : !tile, !d
      }
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @store_after_store(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, store_stages = 1> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
      // expected-error @+1 {{could overtake an earlier store to its memref, so it needs store_stages = 0}}
      fp8gemm.store %x add to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @scales_after_store(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
      // expected-error @+1 {{scales cannot be loaded from a memref that the launch has stored to}}
      %scales = fp8gemm.load_scales <1x128> %d[%row, %k_begin] step 1 : !d -> vector<64xf32>
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

// These two keep their order.
func.func @load_before_store(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, store_stages = 1> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @direct_store(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %zero = arith.constant dense<0.0> : !tile
      fp8gemm.store %zero to %d[%row, %column] : !tile, !d
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}
